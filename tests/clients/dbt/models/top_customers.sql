select customer, spent from {{ ref('spending') }} where spent > 100
