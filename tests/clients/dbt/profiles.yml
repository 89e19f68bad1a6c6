shop:
  target: test
  outputs:
    test:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('SERVER_PORT') | int }}"
      user: tester
      password: ""
      dbname: files
      schema: shop
      threads: 2
