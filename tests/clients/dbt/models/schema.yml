sources:
  - name: files
    schema: public
    tables:
      - name: orders

models:
  - name: paid_orders
    description: Orders that have a total
    columns:
      - name: id
        data_tests: [unique, not_null]
  - name: spending
    description: What each customer has spent
    columns:
      - name: customer
        description: The customer's name
        data_tests:
          - relationships:
              arguments: { to: ref('regions'), field: customer }
      - name: region
        data_tests:
          - accepted_values:
              arguments: { values: [north, south] }
