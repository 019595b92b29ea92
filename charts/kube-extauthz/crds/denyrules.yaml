# Generated from docs/schemas/denyrule.json by "go run ./charts/crdgen". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: denyrules.kube-extauthz.github.io
spec:
  group: kube-extauthz.github.io
  names:
    categories:
    - extauthz
    kind: DenyRule
    plural: denyrules
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subjects
      name: Subjects
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .spec.message
      name: Message
      type: string
    - jsonPath: .spec.exceptSubjects
      name: Except
      priority: 1
      type: string
    - jsonPath: .spec.namespaces
      name: Namespaces
      priority: 1
      type: string
    - jsonPath: .spec.rules
      name: Rules
      priority: 1
      type: string
    - jsonPath: .spec.condition
      name: Condition
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Refuses requests whatever any engine would allow. Keep it among
          the --policy manifests, in a team's folder, or in a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who is refused what.
            nullable: true
            properties:
              condition:
                description: CEL over request (a SubjectAccessReview's spec), now
                  and clientAddress. The rule denies if it is true, or fails.
                nullable: true
                type: string
              exceptSubjects:
                description: Whom it spares. It always spares the privileged groups.
                items:
                  description: A subject, as in an RBAC binding.
                  properties:
                    apiGroup:
                      description: May be left out. It is empty for a ServiceAccount.
                      enum:
                      - rbac.authorization.k8s.io
                      - ""
                      type: string
                    kind:
                      description: What the name is of.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: The exact name. "*" is no wildcard here.
                      minLength: 1
                      type: string
                    namespace:
                      description: A ServiceAccount's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: apiGroup,
                      kind, name, namespace'
                    rule: 'size(dyn(self)) == (has(self.apiGroup) ? 1 : 0) + (has(self.kind)
                      ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.__namespace__)
                      ? 1 : 0)'
                  - message: '"*" is not a wildcard in a subject: use the groups system:authenticated
                      and system:unauthenticated'
                    rule: self.name != '*'
                nullable: true
                type: array
              expires:
                description: It denies nothing from this time on.
                maxLength: 256
                nullable: true
                pattern: \d(:\d\d|[Tt]\d{4}).*([Zz]|[Uu][Tt]|[Gg][Mm][Tt]|[+−-]\d)
                type: string
              message:
                description: Shown to the caller.
                nullable: true
                type: string
              namespaces:
                description: Limits the rule to these namespaces, and to requests
                  across all. A last * matches any rest, and case is ignored. Leave
                  it out where metadata.namespace says what is covered.
                items:
                  minLength: 1
                  pattern: ^[^*]*\*?$
                  type: string
                nullable: true
                type: array
              notBefore:
                description: It denies nothing before this time, such as 2027-01-04T09:00:00Z.
                maxLength: 256
                nullable: true
                pattern: \d(:\d\d|[Tt]\d{4}).*([Zz]|[Uu][Tt]|[Gg][Mm][Tt]|[+−-]\d)
                type: string
              rules:
                description: 'What is refused: every request that could reach what
                  one of these names.'
                items:
                  description: A rule, as in an RBAC role. It is for resources or
                    for nonResourceURLs.
                  properties:
                    apiGroups:
                      description: API groups, or "*". The core group is "".
                      items:
                        type: string
                      type: array
                    nonResourceURLs:
                      description: Paths. A last * matches any rest.
                      items:
                        type: string
                      type: array
                    resourceNames:
                      description: Limits the rule to these objects, and to requests
                        without a name.
                      items:
                        type: string
                      type: array
                    resources:
                      description: Resources, or "*". A resource comes with its subresources.
                      items:
                        type: string
                      type: array
                    verbs:
                      description: Verbs in lower case, or "*". Each comes with those
                        that reach the same, as get does with list and watch.
                      items:
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - verbs
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: apiGroups,
                      nonResourceURLs, resourceNames, resources, verbs'
                    rule: 'size(dyn(self)) == (has(self.apiGroups) ? 1 : 0) + (has(self.nonResourceURLs)
                      ? 1 : 0) + (has(self.resourceNames) ? 1 : 0) + (has(self.resources)
                      ? 1 : 0) + (has(self.verbs) ? 1 : 0)'
                  - message: a rule has either apiGroups and resources, or nonResourceURLs
                    rule: '(has(self.nonResourceURLs) && size(self.nonResourceURLs)
                      > 0) ? !((has(self.apiGroups) && size(self.apiGroups) > 0) ||
                      (has(self.resources) && size(self.resources) > 0) || (has(self.resourceNames)
                      && size(self.resourceNames) > 0)) : (has(self.apiGroups) &&
                      size(self.apiGroups) > 0) && (has(self.resources) && size(self.resources)
                      > 0)'
                minItems: 1
                nullable: true
                type: array
              sourceRanges:
                description: Limits it to clients in these networks, such as 10.0.0.0/8.
                  Where the address is unknown, it denies.
                items:
                  maxLength: 49
                  pattern: ^[0-9a-fA-F.:]+/[0-9]+$
                  type: string
                  x-kubernetes-validations:
                  - message: write a network such as 10.0.0.0/8, or one address such
                      as 10.0.0.1/32
                    rule: isCIDR(self) && cidr(self) == cidr(self).masked()
                maxItems: 140000
                minItems: 1
                nullable: true
                type: array
              subjects:
                description: Whom the rule is for. For everyone, name the groups system:authenticated
                  and system:unauthenticated.
                items:
                  description: A subject, as in an RBAC binding.
                  properties:
                    apiGroup:
                      description: May be left out. It is empty for a ServiceAccount.
                      enum:
                      - rbac.authorization.k8s.io
                      - ""
                      type: string
                    kind:
                      description: What the name is of.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: The exact name. "*" is no wildcard here.
                      minLength: 1
                      type: string
                    namespace:
                      description: A ServiceAccount's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: apiGroup,
                      kind, name, namespace'
                    rule: 'size(dyn(self)) == (has(self.apiGroup) ? 1 : 0) + (has(self.kind)
                      ? 1 : 0) + (has(self.name) ? 1 : 0) + (has(self.__namespace__)
                      ? 1 : 0)'
                  - message: '"*" is not a wildcard in a subject: use the groups system:authenticated
                      and system:unauthenticated'
                    rule: self.name != '*'
                minItems: 1
                nullable: true
                type: array
            required:
            - subjects
            - rules
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: 'a key is unknown, or has no value. The keys are: condition,
                exceptSubjects, expires, message, namespaces, notBefore, rules, sourceRanges,
                subjects'
              rule: 'size(dyn(self)) == (has(self.condition) ? 1 : 0) + (has(self.exceptSubjects)
                ? 1 : 0) + (has(self.expires) ? 1 : 0) + (has(self.message) ? 1 :
                0) + (has(self.namespaces) ? 1 : 0) + (has(self.notBefore) ? 1 : 0)
                + (has(self.rules) ? 1 : 0) + (has(self.sourceRanges) ? 1 : 0) + (has(self.subjects)
                ? 1 : 0)'
            - message: expires is not after notBefore
              rule: '!has(self.notBefore) || !has(self.expires) || !self.notBefore.matches(r''^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$'')
                || !self.expires.matches(r''^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$'')
                || timestamp(self.expires) > timestamp(self.notBefore)'
        required:
        - apiVersion
        - kind
        - metadata
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: 'a key is unknown, or has no value. The keys are: apiVersion, kind,
            metadata, spec'
          rule: 'size(dyn(self)) == (has(self.apiVersion) ? 1 : 0) + (has(self.kind)
            ? 1 : 0) + (has(self.metadata) ? 1 : 0) + (has(self.spec) ? 1 : 0)'
    served: true
    storage: true
