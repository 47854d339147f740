-- Escapes text for a Grafana annotation, which is shown as HTML.
CREATE OR REPLACE MACRO _html(words) AS replace(replace(words, '&', '&amp;'), '<', '&lt;')
