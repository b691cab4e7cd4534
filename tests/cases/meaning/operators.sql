-- Integers
SELECT id, s + s, s * 2, i + i, i - b, i / 2, i % 3, -i, +i, b / -2, b % -4, s / 2::smallint FROM t
SELECT 7 / 2, -7 / 2, 7 % -2, -7 % 2, 2 + 3 * 4, (2 + 3) * 4, 10 - 2 - 3, - - 4
SELECT 2147483647 + 1
SELECT -2147483647 - 2
SELECT 2147483647::bigint + 1, 2147483648 + 1, 9223372036854775808 + 1
SELECT -2147483648, -9223372036854775808, - 2147483648 - 0, -(2147483648)
SELECT -2147483648 - 1
SELECT -9223372036854775808 - 1
SELECT -9223372036854775808 / 10
SELECT (-2147483648) / (-1)
SELECT (-2147483648) % (-1), (-9223372036854775808) % (-1)
SELECT -(-2147483647 - 1)
SELECT abs(-2147483647 - 1)
SELECT s * s FROM t
SELECT i * i FROM t
SELECT b * b FROM t
SELECT 1 / i FROM t
SELECT 1 % i FROM t
SELECT NULL::int / 0, 0 / NULL::int
SELECT id, i & 6, i | 8, i # 5, i << 2, i >> 1, b & 255, b << 1, 1 << 31, 1 << 32, s << 1 FROM t
SELECT 1 | 2 + 3, 1 << 2 + 1, 6 & 3 | 8
SELECT 2 ^ 3, -2 ^ 2, 2 ^ 3 ^ 2, 2 * 3 ^ 2, -2 ^ 2 ^ 3, -(2 ^ 2), 2 ^ -1, 1.5 ^ 2
SELECT 2 ^ -1 ^ 2
SELECT 3 * -2 ^ 2, 1 - 2 ^ 2
-- Decimals
SELECT id, n + m, n - i, n * m, n * 3, m % 7, n % 0.3, -n, b + n, b * n FROM t
SELECT 0.1 + 0.2 = 0.3, 1.10 * 1.10, 1.5 + 1, 1e3, 1.5e-3, .5, 5., 100000000000000000000 + 1
SELECT (1 / 3.0)::numeric(38,20)::text, (10 / 3.0)::numeric(38,20)::text, (100000 / 3.0)::numeric(38,20)::text, (2.00 / 3.00)::numeric(38,20)::text
SELECT id, (n / 7)::numeric(38,20)::text, (b / 7.0)::numeric(38,20)::text, (i / 0.003)::numeric(38,20)::text FROM t
SELECT 1 / 3.0 * 3 = 1, 10 / 4.0 = 2.5, 1 / 3.0 / 3, (2 / 3.0) * (1 / 7.0), -1 / 3.0, 1 / -3.0, -2 / 3.0
SELECT n / m FROM t
SELECT n % m FROM t
SELECT 9999999999999999999999999999999999999 * 10, 12345678901234567890 * 123456789012345678
SELECT (1.10 * 2.0)::text, (1.5 + 2.25)::text, (5.50 % 2)::text, (-0.0)::text
-- Floats
SELECT id, r + r, r * 2, f + r, f / 4, f * n, r - i, -f, -r, f + b FROM t
SELECT f * 1e300::float8 FROM t
SELECT 1e-300::float8 * 1e-300::float8
SELECT 1e38::real * 10::real
SELECT 1 / f FROM t
SELECT f % 2 FROM t
SELECT 'NaN'::float8 / 0, 'Infinity'::float8 - 'Infinity'::float8, 'Infinity'::float8 * 0, 1 / 'Infinity'::float8
SELECT 'Infinity'::float8 - 'Infinity'::float8 > 1e308::float8, 'NaN'::float8 = 'NaN'::float8, -'NaN'::float8 > 0, 0::float8 = -0::float8, -0::float8 < 0
SELECT id, -f = 0, -f IN (0, 1.5), -f IS DISTINCT FROM 0, -f BETWEEN 0 AND 0, r = 0.1, r IN (0.1, 3), r = '0.1', f = 0.1, r IN (0.1) FROM t
SELECT count(*), count(DISTINCT v), min(v) = 0 FROM (SELECT f AS v FROM t WHERE f = 0 UNION ALL SELECT -f FROM t WHERE f = 0) z GROUP BY v
SELECT v, k, rank() OVER (ORDER BY v) FROM (VALUES (0::float8, 1), (-0::float8, 2), ('NaN', 3), ('-Infinity', 4), (0, 5)) z(v, k) ORDER BY v, k
SELECT g, min(v), max(v), sum(v) FROM (VALUES (1, 'NaN'::float8), (1, 1), (2, 'Infinity'), (3, '-Infinity'), (4, 'NaN'), (5, 'Infinity'), (5, '-Infinity')) z(g, v) GROUP BY g
SELECT greatest('NaN'::float8, 1), least('NaN'::float8, 1), greatest('Infinity'::real, 'NaN'::real)
-- Comparisons
SELECT id, i = 7.0, i = 7.5, i < 7.5, b = 9007199254740993, b = 9007199254740993.0, b = 9007199254740992::float8, s < 100000, n = 7, n > m, i = f, n = r FROM t
SELECT id, i = '7', n = '7.004', n < '1.501', f = '2.5', o = 't', d = '2024-01-31', ts > '2024-01-31', tm < '10:20:31', u = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11' FROM t
SELECT id, d < ts, d = ts, ts < tz, d >= tz, x < y, x = y, o < true, u > '80000000-0000-0000-0000-000000000000' FROM t
SELECT id, b > 1 / 3.0, b = 14 / 2.0, b IN (14 / 2.0, 2), 99999999999999999999999999999999999999 > m FROM t
SELECT id FROM t WHERE i = '7.0'
SELECT id FROM t WHERE i = 'seven'
SELECT id FROM t WHERE s = '100000'
SELECT id FROM t WHERE x = 12
SELECT id FROM t WHERE d = 20240131
SELECT id FROM t WHERE o = 1
SELECT id FROM t WHERE i
SELECT id FROM t WHERE i = x
SELECT 'a' < 'B', 'a' < 'ab', 'z' < 'é', '' < ' ', 'a' = 'a ', '1' = '01', '10' < '9'
SELECT '1' + 1, 1.5 + '2.25', '2' * 1.5::float8
SELECT '1' + '1'
SELECT '1.5' + 1
SELECT x + 1 FROM t
SELECT o + 1 FROM t
-- NULL
SELECT p, q, p AND q, p OR q, NOT p, p = q, p IS TRUE, p IS NOT FALSE, p IS UNKNOWN, p IS NOT UNKNOWN, p IS DISTINCT FROM q, p IS NOT DISTINCT FROM q FROM (VALUES (true), (false), (NULL)) l(p), (VALUES (true), (false), (NULL)) r(q)
SELECT NULL, NULL = NULL, NULL IS NULL, NULL + 1, NULL || 'a', NOT NULL, NULL AND false, NULL OR true, 't' AND 'yes'
SELECT id, i IN (1, 7), i IN (1, NULL), i NOT IN (1, NULL), i NOT IN (1, 7), i IN (s, b), i IN (7.0, 1.5), x IN ('abc', NULL), NULL IN (1, 2), i IN ('7', 2) FROM t
SELECT id, i IN (1, 2) AND i IN (7, 0), NOT (i IN (1, 2) AND i IN (7, 0)), i NOT IN (1, 2) OR i NOT IN (7, 0), i = i, i <> i FROM t
SELECT id FROM t WHERE NOT (i IN (1, 2) AND i IN (7, 0))
SELECT id FROM t WHERE (i = 1 AND i = 2) IS NULL
SELECT id FROM t WHERE i > 1 AND i >= 7 AND i < 100000 AND i <= 7 AND i = 7 AND 7 = i AND 2 < i
SELECT id FROM t WHERE i = 1 AND i > 5
SELECT id FROM (SELECT id, i, 7 AS seven, NULL::int AS nothing FROM t WHERE i = 7) z WHERE seven = i
SELECT id FROM (SELECT id, i, NULL::int AS nothing FROM t WHERE i > 1) z WHERE i > nothing
SELECT id FROM t WHERE i >= 7 AND i > 7
SELECT id FROM t WHERE 7 <= i AND 7 < i
SELECT id FROM t WHERE i <= 7 AND 7 > i
SELECT id FROM t WHERE i > NULL AND i > 1
SELECT id FROM t WHERE i < 5 AND i < NULL
SELECT id FROM t WHERE i > 1 AND i > NULL
SELECT id FROM t WHERE f >= 0::float8 AND f > -0::float8
SELECT id FROM t WHERE f = 0::float8 AND f = -0::float8
SELECT id FROM t WHERE i > 1.5 AND i > 1 AND i::bigint < 8 AND i < 7.5
SELECT id, i BETWEEN 0 AND 7, i NOT BETWEEN s AND 7, i BETWEEN 7 AND 0, i BETWEEN NULL AND 1, x BETWEEN 'a' AND 'b', n BETWEEN 0.05 AND 1.5 FROM t
SELECT id FROM t WHERE i IS DISTINCT FROM 7 AND id > 2
SELECT id FROM t WHERE o IS DISTINCT FROM true AND id > 4
SELECT id FROM t WHERE id = 1 AND o IS NOT DISTINCT FROM false OR id = 3
SELECT id FROM t WHERE NOT o IS DISTINCT FROM true AND id > 1 OR i IS NOT DISTINCT FROM s AND id = 4
SELECT id FROM t WHERE o IS DISTINCT FROM (true AND id > 4)
SELECT id, i = 7 IS TRUE, NOT i = 7 IS NULL, i + 1 IS NULL FROM t
SELECT id, i = ANY (ARRAY[1, 7]), i <> ALL (ARRAY[1, NULL]), i > ALL (ARRAY[0, 1.5]), x = SOME (ARRAY['abc', '']) FROM t
-- Rows
SELECT l.id, r.id, (l.k, l.v) = (r.k, r.v), (l.k, l.v) <> (r.k, r.v), (l.k, l.v) < (r.k, r.v), (l.k, l.v, l.w) >= (r.k, r.v, r.w), (l.k, l.v) IS DISTINCT FROM (r.k, r.v) FROM a l, b r
SELECT id, (k, v) IN ((1, 10), (3, NULL)), (k, v) NOT IN ((1, 10), (2, 2)), (k, v) IS NULL, (k, v) IS NOT NULL, ROW(k, v) = ROW(3, '0'), (k, v) BETWEEN (1, 15) AND (3, 0) FROM a
SELECT (1, 2) = (1, 2, 3)
-- CASE and its kin
SELECT id, CASE WHEN i > 1 THEN 'big' WHEN i > 0 THEN 'one' END, CASE i WHEN 7 THEN n WHEN 1 THEN 2 ELSE '3.125' END, CASE x WHEN NULL THEN 1 ELSE 0 END, CASE WHEN o THEN d ELSE ts END, CASE WHEN o THEN r ELSE i END FROM t
SELECT id, CASE WHEN i = 0 THEN NULL ELSE 100 / i END, CASE WHEN i <> 0 THEN 100 / i > 1 ELSE false END, 100 / nullif(i, 0), coalesce(1, 1 / i) FROM t
SELECT id, CASE WHEN x ~ '^[0-9]+$' THEN x::int END FROM t
SELECT id FROM t WHERE i <> 0 AND 100 / i > 1
SELECT id FROM t WHERE i = 0 OR 100 / i > 1
SELECT id FROM t WHERE x ~ '^[0-9]+$' AND x::int > 1
SELECT id, i <> 0 AND 100 % i = 2 FROM t
SELECT id FROM (SELECT id, 100 / i AS q FROM t WHERE i <> 0) z WHERE q > 1
SELECT id FROM t WHERE f > 0 AND ln(f) > 0
SELECT k FROM a GROUP BY k HAVING sum(v) > 0 AND 100 / sum(v) > 4
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND a.v <> 0 AND b.v / a.v = 1
SELECT CASE WHEN o THEN 1 ELSE 'a' END FROM t
SELECT CASE WHEN o THEN 1 ELSE x END FROM t
SELECT CASE WHEN i THEN 1 END FROM t
SELECT id, coalesce(i, b, 0), coalesce(n, i, -1), coalesce(x, 'none'), coalesce(NULL, NULL), coalesce(d, ts), coalesce(f, n), nullif(i, 7), nullif(x, ''), nullif(i, 7.0), nullif(i, b), nullif(i, f) FROM t
SELECT id, greatest(i, s, 3), least(n, m), greatest(x, y), least(d, ts), greatest(NULL, i), least(o, true), greatest(f, r, i), least(tm, '10:00') FROM t
-- Text and patterns
SELECT id, x || y, x || i, n || x, x || d, o || x, x || NULL, 'a' || 1 + 2, x || ts, f || '' FROM t
SELECT 1 || 2
SELECT E'a\nb\\', $$it's$$, U&'\0041', 'it''s', 'back\slash'
SELECT id, x LIKE 'a%', x LIKE '%o W%', x NOT LIKE '___', x LIKE '', x ILIKE 'HELLO%', x LIKE '%' || y || '%', x LIKE '__🍁_', x ~~ 'a%', x !~~* 'A%', x LIKE NULL FROM t
SELECT id, x LIKE 'a\%%', x LIKE 'a!%b!_%' ESCAPE '!', x LIKE '%\\%', x LIKE '%\%' ESCAPE '', x LIKE '%\d' ESCAPE '!', x LIKE 'a\%b%' ESCAPE '\', x LIKE '\a\b\c', x LIKE 'a%%b_c_d' ESCAPE '%' FROM t
SELECT E'a\nb' LIKE 'a_b', E'a\nb' LIKE 'a%', 'a.c' LIKE 'a.c', 'abc' LIKE 'a.c', 'a' LIKE 'a%%', E'ab\n' LIKE '_b', 'a\' LIKE '%\\', 'a%' LIKE '%\%', 'a\b' LIKE 'a\\%', 'a\b' ILIKE 'A\\%'
SELECT 'ab' LIKE 'a\'
SELECT 'a' LIKE 'a' ESCAPE 'xy'
SELECT i LIKE '1' FROM t
SELECT id, x SIMILAR TO 'a%', x SIMILAR TO '(abc|12)', x NOT SIMILAR TO '[0-9]+', x SIMILAR TO 'a.c', x SIMILAR TO '_{3}', x SIMILAR TO 'a\%%', x SIMILAR TO 'a#%%' ESCAPE '#', x SIMILAR TO '%[%_]%', x SIMILAR TO '[[:alpha:]]_c' FROM t
SELECT id, x ~ 'b', x ~ '^H.*d$', x ~* 'HELLO', x !~ '\d', x !~* '[a-c]', x ~ '\s{2}', x ~ '\\', x ~ '\yWorld\y', x ~ '[]%]', x ~ '[^[:digit:]]', x ~ y, x ~ 'a{', x ~ '[a&&b]' FROM t
SELECT E'a\nb' ~ 'a.b', E'a\nb' ~ '^b', E'a\n' ~ 'a$', 'a<b' ~ 'a\<b', 'ab' ~ '(?:a|x)+?b', 'a-' ~ '^[a-]+$'
SELECT 'a' ~ '('
SELECT 'abc' ^@ 'ab', 'a' COLLATE "C" < 'B'
SELECT '\x0102'::bytea || '\x03', 'ab'::bytea < 'b'::bytea, length('\x0102'::bytea), '\x01'::bytea::text
-- Edges
SELECT 1e-20::numeric * 1e-15, 0.00000000000000000001 + 1, 1e37 / 1e20, 123456789012345678 / 1.0, 0.00001 / 7, 0 / 5.0, 5 % 0.00003
SELECT (99999 / 7.0)::numeric(38,20)::text, (0.0007 / 3)::numeric(38,20)::text, (123456789012345 / 7.00)::numeric(38,20)::text, (9999 / 9999.0)::numeric(38,20)::text, (1 / 9999.0)::numeric(38,20)::text
SELECT avg(i) * 3, avg(n) / avg(i), sum(n) / sum(m), 100.0 * count(i) / count(*), round(100.0 * sum(n) / sum(m), 12), avg(i) = 14287.142857142857, avg(n) * avg(s) FROM t
SELECT 32767::smallint + 1, 1::smallint + 1::smallint, 5::smallint % 2::smallint, -(5::smallint), 7::smallint / 2.0
SELECT -((-32768)::smallint)
SELECT 16777217::real, 16777217 = 16777217::real, 0.1::real + 0.2::real, 0.1::real * 3, 1::real / 3, 1::real / 3::real, coalesce(NULL::real, 0.1), 9007199254740993::float8, 0.1234567890123456789::float8, 123456789012345678901234567890::float8
SELECT true > false, true = 't', 'a' || true, NULL::boolean || 'a', 1.0 = 1, 1.0::text = '1'
SELECT 'a' IN ('a', 'b'), '1' IN (1, 2), '1.0' IN (1, 2.5), 1 IN ('1', '2'), '01' BETWEEN 0 AND 2, 'b' BETWEEN 'a' AND 'c', CASE '1' WHEN '01' THEN 1 ELSE 0 END, nullif('1', 1), greatest('2', '10'), greatest('2', 10)
SELECT id, x IN (y, 'abc'), b IN (9007199254740992::float8, 1), b IN (9007199254740992, f), i IN (r, 7) FROM t
SELECT 'ß' ILIKE 'SS', 'a_' ILIKE 'A\_', 'K' ILIKE 'k', '%' LIKE '\%', '' LIKE '%', '' LIKE '_'
SELECT 'a+b' SIMILAR TO 'a\+b', 'ab' SIMILAR TO 'a|ab', 'a$' SIMILAR TO 'a$', 'a' SIMILAR TO '[^b]', 'a]' SIMILAR TO 'a]', '%' SIMILAR TO '[]%]', 'a\' SIMILAR TO 'a\' ESCAPE '', '1' SIMILAR TO '\d'
SELECT 'a b' ~ '^a b$', 'a#' ~ 'a#', 'a}' ~ 'a}', 'a]' ~ 'a]', '-' ~ '[a\-z]', '^' ~ '[a^]', 'b' ~ '[\w]', '1' ~ '^[\d.]+$', '' ~ '', 'a' ~ '()a|', 'aaa' ~ '^a{1,}$', 'a' ~ '\ma\M', '[' ~ '[[]', 'é' ~ '^.$'
SELECT regexp_replace('ab', '(a?)(ab)?b?', '\1,\2'), regexp_replace('Mrs Smith', '^(Mrs|Mr|Doctor) (\w+)', '\2, \1'), substring('v1.25' FROM '(\d+)(\.\d+)?')
SELECT regexp_replace('a.b', '\.', '\0\q'), regexp_replace('abc', '^', '>', 'g'), regexp_replace('abc', '$', '<', 'g'), regexp_replace('a b', '\y', '|', 'g'), regexp_replace('abc', '(x)?b', '[\1\3]'), regexp_count('aaa', 'a*'), regexp_count('', '')
