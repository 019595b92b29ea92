# Generated from docs/schemas/team.json by "go run ./charts/crdgen". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teams.kube-extauthz.github.io
spec:
  group: kube-extauthz.github.io
  names:
    categories:
    - extauthz
    kind: Team
    plural: teams
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.hosts
      name: Hosts
      type: string
    - jsonPath: .spec.maxRole
      name: Max-Role
      type: string
    - jsonPath: .spec.allowRoutes
      name: Allow-Routes
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Says what one team may write policy for. Keep it among the --policy
          manifests, or in a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                type: string
            type: object
          spec:
            description: What the team owns. No two Teams share a namespace or a host.
            nullable: true
            properties:
              allowRoutes:
                description: The keys of a route that the team may use, beyond those
                  that any team may.
                items:
                  enum:
                  - public
                  - dryRun
                  - kubernetes
                  - credential
                  - streams
                  type: string
                nullable: true
                type: array
              hosts:
                description: The hosts that its routes may use, such as pay.example.com
                  or *.pay.example.com, with no port.
                items:
                  pattern: ^(\*\.)?([A-Za-z0-9_-][A-Za-z0-9._-]*|\[.*\])$
                  type: string
                maxItems: 1000
                nullable: true
                type: array
              maxRole:
                description: A ClusterRole that must cover all that the team grants.
                  Without one, the team's Grants in a cluster do not count.
                nullable: true
                pattern: ^[^/%]+$
                type: string
              namespaces:
                description: Names such as payments, or the start of one and then
                  *.
                items:
                  pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*\*?$
                  type: string
                maxItems: 1000
                minItems: 1
                nullable: true
                type: array
              proxyRoutesByHost:
                description: Promises that these hosts reach only this team's backends,
                  so its requests need no mark from the proxy.
                nullable: true
                type: boolean
            required:
            - namespaces
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: 'a key is unknown, or has no value. The keys are: allowRoutes,
                hosts, maxRole, namespaces, proxyRoutesByHost'
              rule: 'size(dyn(self)) == (has(self.allowRoutes) ? 1 : 0) + (has(self.hosts)
                ? 1 : 0) + (has(self.maxRole) ? 1 : 0) + (has(self.namespaces) ? 1
                : 0) + (has(self.proxyRoutesByHost) ? 1 : 0)'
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
