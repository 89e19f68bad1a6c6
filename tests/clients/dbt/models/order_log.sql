{{ config(materialized='incremental', incremental_strategy='append') }}

select id, customer from {{ ref('paid_orders') }}
{% if is_incremental() %} where id = 1 {% endif %}
