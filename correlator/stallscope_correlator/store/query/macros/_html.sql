-- Grafana shows an annotation's text as HTML.
CREATE OR REPLACE MACRO _html(words) AS replace(replace(words, '&', '&amp;'), '<', '&lt;')
