apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: listProducts
  match: {methods: [GET], path: /v1/products}
  public: true
- name: listOrders
  match: {methods: [GET], path: "/v1/tenants/{tenant}/orders"}
  require:
  - {verb: list, apiGroup: shop.example.com, resource: orders, namespace: "{tenant}"}
- name: createOrder
  match: {methods: [POST], path: "/v1/tenants/{tenant}/orders"}
  require:
  - {verb: create, apiGroup: shop.example.com, resource: orders, namespace: "{tenant}"}
- name: getOrder
  match: {methods: [GET], path: "/v1/tenants/{tenant}/orders/{id}"}
  require:
  - {verb: get, apiGroup: shop.example.com, resource: orders, namespace: "{tenant}", name: "{id}"}
- name: deleteOrder
  match: {methods: [DELETE], path: "/v1/tenants/{tenant}/orders/{id}"}
  require:
  - {verb: delete, apiGroup: shop.example.com, resource: orders, namespace: "{tenant}", name: "{id}"}
- name: refundOrder
  match: {methods: [POST], path: "/v1/tenants/{tenant}/orders/{id}/refund"}
  require:
  - {verb: create, apiGroup: shop.example.com, resource: orders, subresource: refund, namespace: "{tenant}", name: "{id}"}
