SELECT id, s::bigint, i::numeric, n::int, m::bigint, n::numeric(8,1), m::numeric(14,0), r::float8, i::real, b::float8, m::float8, n::real, b::numeric(20,1) FROM t
SELECT 2.5::int, 3.5::int, -2.5::int, 2.5::float8::int, 3.5::float8::int, -2.5::real::bigint, 0.5::smallint, 2.4999::int
SELECT 1.005::numeric(5,2), -1.005::numeric(5,2), 0.004::numeric(3,2), 0.1::float8::numeric, 0.1::real::numeric, (1 / 3::float8)::numeric, 1e-50::float8::numeric(10,2), 1.005::float8::numeric(5,2), 1e-30::float8::numeric(38,36), 1e25::float8::numeric(30,0)
SELECT 999.995::numeric(5,2)
SELECT i::numeric(5,2) FROM t
SELECT i::smallint FROM t
SELECT b::int FROM t
SELECT f::bigint FROM t
SELECT f::real FROM t
SELECT m::int FROM t
SELECT 1e-60::float8::real
SELECT 'NaN'::float8::int
SELECT 2147483647.5::int
SELECT 9223372036854775807::float8::bigint
SELECT 2147483647.4::float8::int, (-9223372036854775808)::float8::bigint
SELECT id, s::text, b::text, n::text, m::text, r::text, f::text, o::text, d::text, tm::text, ts::text, tz::text, u::text, (ts - tz::timestamp)::text FROM t
SELECT 1e15::float8::text, 1e14::float8::text, 0.0001::float8::text, 0.00001::float8::text, 1e6::real::text, 123456::real::text, (-0::float8)::text, 'inf'::float8::text
SELECT ' 12 '::int, '+5'::bigint, '1e2'::float8, '1.50'::numeric, ' 1e2 '::numeric, '1.555'::numeric(4,2), 'yes'::boolean, 'OFF'::boolean, 'Infinity'::real
SELECT '1.5'::int
SELECT ''::int
SELECT '99999999999'::int
SELECT 'maybe'::boolean
SELECT 'x'::numeric
SELECT 'x'::uuid
SELECT x::int FROM t
SELECT x::int, x::numeric, x::float8 FROM t WHERE id = 7
SELECT id, i::boolean, o::int FROM t
SELECT b::boolean FROM t
SELECT d::int FROM t
SELECT i::date FROM t
SELECT o::numeric FROM t
SELECT id, x::varchar(3), CAST(i AS varchar(2)), x::character varying(100), d::varchar(4), o::varchar(1) FROM t
SELECT id, d::timestamp, d::timestamptz, ts::date, ts::time, ts::timestamptz, tz::date, tz::timestamp, tz::time, tm::interval, ts::timestamp(0), tm::time(1), tz::timestamptz(0) FROM t
SELECT DATE '2024-02-29', TIME '1:02', TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-01T10:00:00', TIMESTAMPTZ '2024-01-01 10:00+05:30', TIMESTAMP WITH TIME ZONE '2024-01-01 10:00', TIMESTAMP '2024-01-01 10:00+05', DATE '2024-01-01 23:00', DATE '0044-03-15 BC', UUID 'a0eebc999c0b4ef8bb6d6bb9bd380a11'
SELECT TIMESTAMP '1999-12-31 23:59:59.5'::timestamp(0), TIMESTAMP '2000-01-01 00:00:00.5'::timestamp(0), INTERVAL '25 hours'::time
SELECT DATE 'soon'
SELECT 1::nonsense
SELECT CAST(1 AS float), CAST(1 AS float(10)), CAST(1 AS double precision), CAST(1 AS dec(3)), CAST(1 AS int8), CAST(NULL AS date), NULL::numeric, NULL::uuid, NULL::interval, NULL::bytea
SELECT '{"a": [1, 2]}'::json, '[1,  2]'::json::text
SELECT '{'::json
SELECT sum(i), sum(i::bigint), sum(i::float8), sum(i::numeric), max(i::bigint), max(i) FROM t
SELECT i::bigint, i, count(*) FROM t GROUP BY i::bigint, i
