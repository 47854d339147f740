-- One end of the range that a link opens, as text so that Grafana does not round it.
CREATE OR REPLACE MACRO _link_ms(moment, margin_s) AS coalesce((epoch_ms(moment) + margin_s * 1000)::VARCHAR, 'now')
