# Only api stays. Nothing here links app to database any more, yet app must be gone before database goes.
name: quickstart
items:
  - name: api
    command:
      apply: [./service.sh, start, api]
      delete: [./service.sh, stop, api]
