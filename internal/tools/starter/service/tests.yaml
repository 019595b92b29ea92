tests:
- {as: "system:anonymous", request: GET /, expect: 401}

- {as: reader, request: GET /, expect: allow}
- {as: reader, request: GET /api/todos/1, expect: allow}
- {as: reader, request: POST /api/todos, expect: 403}
- {as: reader, request: DELETE /api/todos/1, expect: 403}

- {as: writer, request: POST /api/todos, expect: allow}
- {as: writer, request: DELETE /api/todos/1, expect: allow}
