select 1 where (select sum(spent) from {{ ref('spending') }}) <> (select sum(total) from {{ source('files', 'orders') }})
