# Generated from docs/schemas/grant.json by "go run ./charts/crdgen". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grants.kube-extauthz.github.io
spec:
  group: kube-extauthz.github.io
  names:
    categories:
    - extauthz
    kind: Grant
    plural: grants
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subjects
      name: Subjects
      type: string
    - jsonPath: .spec.roleRef.name
      name: Role
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .spec.notBefore
      name: Not-Before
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
        description: Gives access for a period, from some networks, by a pattern,
          or under a condition. Keep it among the --policy manifests, in a team's
          folder, or in a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Who gets what, with exactly one of roleRef and rules. All
              of its parts must hold.
            nullable: true
            properties:
              condition:
                description: CEL over request (a SubjectAccessReview's spec), now
                  and clientAddress. If it is false, or fails, nothing is granted.
                minLength: 1
                nullable: true
                type: string
              expires:
                description: It grants nothing from this time on.
                maxLength: 256
                nullable: true
                pattern: \d(:\d\d|[Tt]\d{4}).*([Zz]|[Uu][Tt]|[Gg][Mm][Tt]|[+−-]\d)
                type: string
              names:
                description: Limits it to these objects. A last * matches any rest.
                  A request without a name is not granted.
                items:
                  minLength: 1
                  pattern: ^[^*]*\*?$
                  type: string
                minItems: 1
                nullable: true
                type: array
              namespaces:
                description: Any text. A last * matches any rest. Exactly ["*"] is
                  cluster-wide, which paths and requests without a namespace need.
                  Leave it out where metadata.namespace says what is covered.
                items:
                  minLength: 1
                  pattern: ^[^*]*\*?$
                  type: string
                minItems: 1
                nullable: true
                type: array
              notBefore:
                description: It grants nothing before this time, such as 2027-01-04T09:00:00Z.
                maxLength: 256
                nullable: true
                pattern: \d(:\d\d|[Tt]\d{4}).*([Zz]|[Uu][Tt]|[Gg][Mm][Tt]|[+−-]\d)
                type: string
              roleRef:
                description: The ClusterRole whose rules are granted.
                nullable: true
                properties:
                  apiGroup:
                    description: May be left out.
                    enum:
                    - rbac.authorization.k8s.io
                    - ""
                    type: string
                  kind:
                    description: A Grant cannot refer to a Role.
                    enum:
                    - ClusterRole
                    type: string
                  name:
                    description: The ClusterRole's name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: 'a key is unknown, or has no value. The keys are: apiGroup,
                    kind, name'
                  rule: 'size(dyn(self)) == (has(self.apiGroup) ? 1 : 0) + (has(self.kind)
                    ? 1 : 0) + (has(self.name) ? 1 : 0)'
              rules:
                description: What is granted, in place of a roleRef.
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
                      description: 'Limits the rule to these objects. There are no
                        patterns here: see spec.names.'
                      items:
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    resources:
                      description: Resources, or "*". A subresource is written as
                        pods/log.
                      items:
                        type: string
                      type: array
                    verbs:
                      description: Verbs, or "*".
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
                  Where the address is unknown, it grants nothing.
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
                description: Who gets the access.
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: 'a key is unknown, or has no value. The keys are: condition,
                expires, names, namespaces, notBefore, roleRef, rules, sourceRanges,
                subjects'
              rule: 'size(dyn(self)) == (has(self.condition) ? 1 : 0) + (has(self.expires)
                ? 1 : 0) + (has(self.names) ? 1 : 0) + (has(self.namespaces) ? 1 :
                0) + (has(self.notBefore) ? 1 : 0) + (has(self.roleRef) ? 1 : 0) +
                (has(self.rules) ? 1 : 0) + (has(self.sourceRanges) ? 1 : 0) + (has(self.subjects)
                ? 1 : 0)'
            - message: 'give exactly one of: roleRef, rules'
              rule: '(has(self.roleRef) ? 1 : 0) + (has(self.rules) ? 1 : 0) == 1'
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
