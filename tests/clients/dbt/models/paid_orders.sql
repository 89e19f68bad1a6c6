select id, customer, placed, total from {{ source('files', 'orders') }} where total is not null
