-- A GPU model's price, from a map of names to prices. The longest name whose words are in the model's wins, so A10 is
-- not A100. `*` is every other model.
CREATE OR REPLACE MACRO gpu_price(gpu_model, prices) AS list_max([
    {'is_named': entry.key <> '*', 'length': length(entry.key), 'name': entry.key, 'price': entry.value}
    FOR entry IN map_entries(prices::MAP(VARCHAR, DOUBLE))
    IF entry.key = '*' OR contains(
        regexp_replace(' ' || lower(gpu_model) || ' ', '[^a-z0-9]+', ' ', 'g'),
        regexp_replace(' ' || lower(entry.key) || ' ', '[^a-z0-9]+', ' ', 'g')
    )
]).price
