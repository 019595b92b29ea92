# The API of OpenAI, and of the servers that copy it. The proxy must send bodies. See docs/presets.md.
#
# Roles with "*" for apiGroups and resources often grant get, list or delete. So what is
# stored needs "read" or "write", and what runs a model needs "use".
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
parameters:
  # With a namespace for each server, a RoleBinding gives access to that server alone.
  namespace: ""
  apiGroup: openai
routes:
# Each call has two routes. The first claims "model", so only a request without one gets to the second.
- &json
  name: chat
  match: &named {methods: [POST], path: /v1/chat/completions, body: {model: "{model...}"}}
  protocol: openai
  form: urlencoded
  require:
  - &use {<<: &scope {apiGroup: "{param.apiGroup}", namespace: "{param.namespace}"}, verb: use, resource: models, name: "{model}"}
  - &others {<<: *use, name: "{body.@models}"}
  - &tools {<<: *use, resource: servertools, name: "{body.@tools}"}
  - &prompts {<<: *use, resource: prompts, name: "{body.@prompts}"}
  # No space and no comma: LiteLLM reads "a,b" as two models.
  admit: {model: &modelName '[!-+\--~]+', body.@models: *modelName}
- &jsonDefault
  name: chat-default
  match: {methods: [POST], path: /v1/chat/completions}
  protocol: openai
  form: urlencoded
  require: [{<<: *scope, verb: use, resource: defaultmodels}, *others, *tools, *prompts]
  admit: {body.@models: *modelName}
- {<<: *json, name: complete, match: {<<: *named, path: /v1/completions}}
- {<<: *jsonDefault, name: complete-default, match: {methods: [POST], path: /v1/completions}}
- {<<: *json, name: respond, match: {<<: *named, path: /v1/responses}}
- {<<: *jsonDefault, name: respond-default, match: {methods: [POST], path: /v1/responses}}
- {<<: *json, name: compact, match: {<<: *named, path: /v1/responses/compact}}
- {<<: *jsonDefault, name: compact-default, match: {methods: [POST], path: /v1/responses/compact}}
- {<<: *json, name: count-tokens, match: {<<: *named, path: /v1/responses/input_tokens}}
- {<<: *jsonDefault, name: count-tokens-default, match: {methods: [POST], path: /v1/responses/input_tokens}}
- {<<: *json, name: decide, match: {<<: *named, path: /v1/decisions}}
- {<<: *jsonDefault, name: decide-default, match: {methods: [POST], path: /v1/decisions}}
- {<<: *json, name: embed, match: {<<: *named, path: /v1/embeddings}}
- {<<: *jsonDefault, name: embed-default, match: {methods: [POST], path: /v1/embeddings}}
- {<<: *json, name: moderate, match: {<<: *named, path: /v1/moderations}}
- {<<: *jsonDefault, name: moderate-default, match: {methods: [POST], path: /v1/moderations}}
- {<<: *json, name: generate-image, match: {<<: *named, path: /v1/images/generations}}
- {<<: *jsonDefault, name: generate-image-default, match: {methods: [POST], path: /v1/images/generations}}
- {<<: *json, name: speak, match: {<<: *named, path: /v1/audio/speech}}
- {<<: *jsonDefault, name: speak-default, match: {methods: [POST], path: /v1/audio/speech}}

# These take a multipart form too.
- &form {<<: *json, name: transcribe, form: inspect, match: {<<: *named, path: /v1/audio/transcriptions}}
- &formDefault {<<: *jsonDefault, name: transcribe-default, form: inspect, match: {methods: [POST], path: /v1/audio/transcriptions}}
- {<<: *form, name: translate, match: {<<: *named, path: /v1/audio/translations}}
- {<<: *formDefault, name: translate-default, match: {methods: [POST], path: /v1/audio/translations}}
- {<<: *form, name: edit-image, match: {<<: *named, path: /v1/images/edits}}
- {<<: *formDefault, name: edit-image-default, match: {methods: [POST], path: /v1/images/edits}}
- {<<: *form, name: vary-image, match: {<<: *named, path: /v1/images/variations}}
- {<<: *formDefault, name: vary-image-default, match: {methods: [POST], path: /v1/images/variations}}
- {<<: *form, name: generate-video, match: {<<: *named, path: /v1/videos}}
- {<<: *formDefault, name: generate-video-default, match: {methods: [POST], path: /v1/videos}}

- name: list-models
  match: {methods: [GET], path: /v1/models}
  protocol: openai
  require: [{<<: *scope, verb: list, resource: models}]
  filter: {items: data, keep: [{<<: *use, name: "{item.id}"}], pass: [object]}
# OpenAI's clients write the slash in "org/model" as %2F, and others leave it.
- &getModel
  name: get-model
  match: {methods: [GET], path: "/v1/models/{model}"}
  protocol: openai
  allowEncodedSlash: true
  requireAny: [*use, {<<: *use, verb: get}]
- {<<: *getModel, name: get-model-by-path, match: {methods: [GET], path: "/v1/models/{model...}"}, allowEncodedSlash: false}
- {name: delete-model, match: {methods: [DELETE], path: "/v1/models/{model}"}, protocol: openai, allowEncodedSlash: true, require: [{<<: *use, verb: write}]}

# What is stored.
- {name: read-chats, match: {methods: [GET], path: "/v1/chat/completions/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: completions}]}
- name: write-chat
  match: {methods: [POST, DELETE], path: "/v1/chat/completions/{id}"}
  protocol: openai
  require: [{<<: *scope, verb: write, resource: completions, name: "{id}"}]
  # Some servers run a model at a path such as /v1/chat/completions/batch.
  admit: {id: 'chatcmpl[-_][\w-]+'}
# GET /v1/responses itself opens a WebSocket, whose messages could name any model.
- {name: read-response, match: {methods: [GET], path: "/v1/responses/{id}/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: responses}]}
- {name: delete-response, match: {methods: [DELETE], path: "/v1/responses/{id}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: responses}]}
- {name: cancel-response, match: {methods: [POST], path: "/v1/responses/{id}/cancel"}, protocol: openai, require: [{<<: *scope, verb: write, resource: responses}]}
- {name: read-conversations, match: {methods: [GET], path: "/v1/conversations/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: conversations}]}
- {name: delete-conversations, match: {methods: [DELETE], path: "/v1/conversations/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: conversations}]}
# An item can bring tools into the responses that follow.
- <<: *jsonDefault
  name: write-conversations
  match: {methods: [POST], path: "/v1/conversations/{rest...}"}
  require: [{<<: *scope, verb: write, resource: conversations}, *others, *tools]
- {name: read-files, match: {methods: [GET], path: "/v1/files/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: files}]}
- {name: write-files, match: {methods: [POST, DELETE], path: "/v1/files/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: files}]}
- {name: read-containers, match: {methods: [GET], path: "/v1/containers/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: containers}]}
- {name: write-containers, match: {methods: [POST, DELETE], path: "/v1/containers/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: containers}]}
- {name: read-skills, match: {methods: [GET], path: "/v1/skills/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: skills}]}
- {name: write-skills, match: {methods: [POST, DELETE], path: "/v1/skills/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: skills}]}
- {name: read-voice-consents, match: {methods: [GET], path: "/v1/audio/voice_consents/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: voices}]}
- {name: write-voice-consents, match: {methods: [POST, DELETE], path: "/v1/audio/voice_consents/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: voices}]}
- {name: create-voice, match: {methods: [POST], path: /v1/audio/voices}, protocol: openai, require: [{<<: *scope, verb: write, resource: voices}]}
- {name: upload, match: {methods: [POST], path: "/v1/uploads/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: write, resource: files}]}

# These run models that the request need not name, so "use" on one of them may reach any model.
- {name: read-batches, match: {methods: [GET], path: "/v1/batches/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: batches}]}
- {name: use-batches, match: {methods: [POST, DELETE], path: "/v1/batches/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: batches}]}
- {name: read-fine-tuning, match: {methods: [GET], path: "/v1/fine_tuning/jobs/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: finetuning}]}
- {name: use-fine-tuning, match: {methods: [POST, DELETE], path: "/v1/fine_tuning/jobs/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: finetuning}]}
- {name: read-evals, match: {methods: [GET], path: "/v1/evals/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: evals}]}
- {name: use-evals, match: {methods: [POST, DELETE], path: "/v1/evals/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: evals}]}
- {name: read-assistants, match: {methods: [GET], path: "/v1/assistants/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: assistants}]}
- {name: use-assistants, match: {methods: [POST, DELETE], path: "/v1/assistants/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: assistants}]}
- {name: read-threads, match: {methods: [GET], path: "/v1/threads/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: assistants}]}
- {name: use-threads, match: {methods: [POST, DELETE], path: "/v1/threads/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: assistants}]}
- {name: read-vector-stores, match: {methods: [GET], path: "/v1/vector_stores/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: vectorstores}]}
- {name: use-vector-stores, match: {methods: [POST, DELETE], path: "/v1/vector_stores/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: vectorstores}]}
- {name: read-videos, match: {methods: [GET], path: "/v1/videos/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: read, resource: videos}]}
- {name: use-videos, match: {methods: [POST, DELETE], path: "/v1/videos/{first}/{rest...}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: videos}]}
- {name: use-graders, match: {methods: [POST], path: "/v1/fine_tuning/alpha/graders/{action}"}, protocol: openai, require: [{<<: *scope, verb: use, resource: finetuning}]}
