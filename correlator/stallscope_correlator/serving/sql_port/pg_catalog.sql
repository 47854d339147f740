-- PostgreSQL's system catalogue, as far as drivers and BI tools read it. `pg_listed_columns`, `pg_listed_types` and
-- `pg_settings` are filled first. Views have no keys, indexes or defaults, so those tables are empty.
CREATE OR REPLACE TYPE regclass AS BIGINT;
CREATE OR REPLACE TYPE regtype AS VARCHAR;
CREATE OR REPLACE TYPE regproc AS VARCHAR;

CREATE OR REPLACE TABLE pg_namespace AS
SELECT *, 10 AS nspowner, NULL::VARCHAR[] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'main'), (2201, 'more'), (2202, 'telemetry')) AS listed(oid, nspname);

CREATE OR REPLACE TABLE pg_class AS
SELECT
    16383 + row_number() OVER (ORDER BY view) AS oid, view AS relname, pg_namespace.oid AS relnamespace, 'v' AS relkind,
    'p' AS relpersistence, 'n' AS relreplident, 10 AS relowner, count(*) AS relnatts, -1.0::FLOAT AS reltuples,
    0 AS relpages, 0 AS relam, 0 AS reltype, 0 AS reloftype, 0 AS reltablespace, 0 AS reltoastrelid, 0 AS relchecks,
    false AS relhasindex, false AS relhasrules, false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity,
    false AS relforcerowsecurity, false AS relispartition, NULL::VARCHAR[] AS reloptions, NULL::VARCHAR[] AS relacl,
    NULL::VARCHAR AS relpartbound
FROM pg_listed_columns JOIN pg_namespace ON nspname = "schema"
GROUP BY view, pg_namespace.oid
ORDER BY relnamespace, relname;

CREATE OR REPLACE TABLE pg_type AS
SELECT
    oid, typname, typlen, typname || if(typname IN ('date', 'numeric') OR typname LIKE 'time%', '_', '') AS prefix,
    prefix || 'recv' AS typreceive, prefix || 'send' AS typsend, prefix || 'in' AS typinput, 11 AS typnamespace,
    10 AS typowner, 'b' AS typtype, ',' AS typdelim, false AS typnotnull, -1 AS typtypmod, 0 AS typbasetype, 0 AS typrelid,
    0 AS typarray, 0 AS typelem, 0 AS typndims, 0 AS typcollation, NULL::VARCHAR AS typdefault
FROM pg_listed_types;

CREATE OR REPLACE TABLE pg_attribute AS
SELECT
    pg_class.oid AS attrelid, name AS attname, type_oid AS atttypid, position AS attnum, typlen AS attlen, -1 AS atttypmod,
    0 AS attndims, 0 AS attcollation, false AS attnotnull, false AS atthasdef, false AS attisdropped, '' AS attidentity,
    '' AS attgenerated, 'p' AS attstorage, NULL::VARCHAR[] AS attacl
FROM pg_listed_columns JOIN pg_class ON relname = view JOIN pg_type ON pg_type.oid = type_oid;

CREATE OR REPLACE TABLE pg_description AS
SELECT DISTINCT oid AS objoid, 1259 AS classoid, 0 AS objsubid, description
FROM pg_listed_columns JOIN pg_class ON relname = view
WHERE description IS NOT NULL;

CREATE OR REPLACE TABLE pg_database AS
SELECT
    1 AS oid, 'stallscope' AS datname, 10 AS datdba, 6 AS encoding, 'C' AS datcollate, 'C' AS datctype,
    NULL::VARCHAR AS daticulocale, 'c' AS datlocprovider, false AS datistemplate, true AS datallowconn, NULL::VARCHAR[] AS datacl;

CREATE OR REPLACE TABLE pg_attrdef (oid BIGINT, adrelid BIGINT, adnum INT, adbin VARCHAR);
CREATE OR REPLACE TABLE pg_am (oid BIGINT, amname VARCHAR);
CREATE OR REPLACE TABLE pg_opclass (oid BIGINT, opcname VARCHAR, opcdefault BOOL);
CREATE OR REPLACE TABLE pg_collation (oid BIGINT, collname VARCHAR, collnamespace BIGINT);
CREATE OR REPLACE TABLE pg_tablespace (oid BIGINT, spcname VARCHAR);
CREATE OR REPLACE TABLE pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INT);
CREATE OR REPLACE TABLE pg_rewrite (oid BIGINT, rulename VARCHAR, ev_class BIGINT);
CREATE OR REPLACE TABLE pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder FLOAT, enumlabel VARCHAR);
CREATE OR REPLACE TABLE pg_tables (schemaname VARCHAR, tablename VARCHAR, tableowner VARCHAR);
CREATE OR REPLACE TABLE pg_matviews (schemaname VARCHAR, matviewname VARCHAR, matviewowner VARCHAR);
CREATE OR REPLACE TABLE pg_sequence (
    seqrelid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmin BIGINT, seqmax BIGINT, seqcache BIGINT, seqcycle BOOL
);
CREATE OR REPLACE TABLE pg_index (
    indexrelid BIGINT, indrelid BIGINT, indnatts INT, indnkeyatts INT, indisunique BOOL, indisprimary BOOL, indisvalid BOOL,
    indisclustered BOOL, indnullsnotdistinct BOOL, indkey INT[], indclass BIGINT[], indoption INT[], indpred VARCHAR,
    indexprs VARCHAR
);
CREATE OR REPLACE TABLE pg_constraint (
    oid BIGINT, conname VARCHAR, connamespace BIGINT, contype VARCHAR, conrelid BIGINT, contypid BIGINT, conindid BIGINT,
    confrelid BIGINT, conkey INT[], confkey INT[], confupdtype VARCHAR, confdeltype VARCHAR, condeferrable BOOL, condeferred BOOL
);

CREATE OR REPLACE MACRO format_type(wanted, modifier) AS (SELECT sql_name FROM pg_listed_types AS known WHERE known.oid = wanted);
CREATE OR REPLACE MACRO to_regclass(wanted) AS coalesce(
    (SELECT known.oid FROM pg_class AS known WHERE known.relname = string_split(replace(wanted::VARCHAR, '"', ''), '.')[-1]),
    if(wanted::VARCHAR LIKE '%pg_class', 1259, NULL)
);
CREATE OR REPLACE MACRO obj_description(wanted) AS (SELECT description FROM pg_description WHERE objoid = wanted),
    (wanted, kind) AS (SELECT description FROM pg_description WHERE objoid = wanted);
CREATE OR REPLACE MACRO pg_table_is_visible(wanted) AS wanted IN (SELECT known.oid FROM pg_class AS known WHERE known.relnamespace = 2200);
CREATE OR REPLACE MACRO pg_setting(wanted) AS (SELECT setting FROM pg_settings WHERE name = lower(wanted));
CREATE OR REPLACE MACRO pg_collation_is_visible(wanted) AS true;
CREATE OR REPLACE MACRO pg_get_userbyid(wanted) AS 'stallscope';
CREATE OR REPLACE MACRO pg_encoding_to_char(wanted) AS 'UTF8';
CREATE OR REPLACE MACRO pg_table_size(wanted) AS NULL::BIGINT;
CREATE OR REPLACE MACRO pg_get_serial_sequence(relation, name) AS NULL::BIGINT;
CREATE OR REPLACE MACRO pg_get_expr(tree, relation, pretty := false) AS NULL::VARCHAR;
CREATE OR REPLACE MACRO pg_get_viewdef(wanted, pretty := false) AS NULL::VARCHAR;
CREATE OR REPLACE MACRO pg_get_ruledef(wanted, pretty := false) AS NULL::VARCHAR;
CREATE OR REPLACE MACRO pg_get_constraintdef(wanted, pretty := false) AS NULL::VARCHAR;
CREATE OR REPLACE MACRO pg_get_indexdef(wanted, number := 0, pretty := false) AS NULL::VARCHAR;
CREATE OR REPLACE MACRO _pg_expandarray(items) AS {'x': items[1], 'n': 1};
CREATE OR REPLACE MACRO array_upper(items, dimension) AS len(items);

CREATE OR REPLACE VIEW pg_information_schemata AS
SELECT 'stallscope' AS catalog_name, nspname AS schema_name, 'stallscope' AS schema_owner FROM pg_namespace;
CREATE OR REPLACE VIEW pg_information_tables AS
SELECT DISTINCT 'stallscope' AS table_catalog, "schema" AS table_schema, view AS table_name, 'VIEW' AS table_type
FROM pg_listed_columns
ORDER BY table_schema, table_name;
CREATE OR REPLACE VIEW pg_information_columns AS
SELECT
    'stallscope' AS table_catalog, "schema" AS table_schema, view AS table_name, name AS column_name,
    position AS ordinal_position, NULL::VARCHAR AS column_default, 'YES' AS is_nullable, sql_name AS data_type,
    typname AS udt_name, NULL::INT AS character_maximum_length, NULL::INT AS numeric_precision, NULL::INT AS numeric_scale,
    NULL::INT AS datetime_precision
FROM pg_listed_columns JOIN pg_listed_types ON oid = type_oid
ORDER BY table_schema, table_name, position;
CREATE OR REPLACE VIEW pg_views AS
SELECT table_schema AS schemaname, table_name AS viewname, 'stallscope' AS viewowner FROM pg_information_tables;
