{{ config(materialized='table') }}

select customer, region, count(*) as orders, sum(total) as spent
from {{ ref('paid_orders') }} join {{ ref('regions') }} using (customer)
group by customer, region
