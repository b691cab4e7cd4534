-- Text
SELECT id, length(x), char_length(x), character_length(x), octet_length(x), bit_length(x), upper(x), lower(x), initcap(x), reverse(x), ascii(x), md5(x) FROM t
SELECT initcap('hello wORLD-foo_bar 1st'), chr(65), chr(127809), repeat('ab', 3), repeat('ab', -1), to_hex(255), to_hex(-1), to_hex(-1::bigint)
SELECT chr(0)
SELECT id, substr(x, 2), substr(x, 2, 2), substring(x FROM 0 FOR 3), substring(x FROM -5 FOR 3), substring(x FOR 2), substring(x, 100), substring(x FROM s), substr(x, '2') FROM t
SELECT substr(x, 1, -1) FROM t
SELECT id, left(x, 2), left(x, -2), left(x, 0), right(x, 2), right(x, -2), right(x, 0), left(x, s), right(x, s), left(x, -100), right(x, 100) FROM t
SELECT id, position(y IN x), strpos(x, 'l'), strpos(x, ''), starts_with(x, y), replace(x, y, '<>'), replace(x, '', 'z'), translate(x, 'abcl', 'AB'), overlay(x PLACING '**' FROM 2), overlay(x PLACING '*' FROM 2 FOR 3), overlay(x PLACING '*' FROM 2 FOR -1) FROM t
SELECT id, trim(x), ltrim(x), rtrim(x), btrim(x, 'ac '), trim(LEADING 'a' FROM x), trim(TRAILING 'dl' FROM x), trim(BOTH y FROM x), trim(FROM x), trim(BOTH FROM x), trim(LEADING FROM x), trim(TRAILING FROM x), ltrim(x, y), trim(E'\ta\t') FROM t
SELECT id, lpad(x, 5), rpad(x, 5), lpad(x, 8, 'xy'), rpad(x, 8, y), lpad(x, 0), rpad(x, -1), lpad(x, 5, '') FROM t
SELECT id, split_part(x, y, 1), split_part(x, y, 2), split_part(x, y, -1), split_part(x, ' ', 9), split_part(x, ' ', -9), split_part('aaa', 'aa', -1) FROM t
SELECT split_part('a', ',', 0)
SELECT id, concat(x, i, NULL, n, o, d), concat_ws('-', x, NULL, i, o), concat_ws(y, 'a', 'b'), concat(NULL), concat_ws(NULL, 'a') FROM t
SELECT id, regexp_replace(x, 'l', 'L'), regexp_replace(x, '[lo]', '<\&>', 'g'), regexp_replace(x, '(\w)(\w)', '\2\1'), regexp_replace(x, 'L', '$1\\', 'gi'), regexp_replace(x, 'z*', '-', 'g'), regexp_replace(x, '\s+', '', 'g'), regexp_replace(x, 'l*', '-', 'g') FROM t WHERE id <> 8
SELECT id, substring(x FROM 'o.'), substring(x FROM '(l+)o'), substring(x FROM '^(z)?'), regexp_like(x, 'B', 'i'), regexp_count(x, 'l') FROM t
SELECT encode('abc', 'hex'), encode('abc', 'base64'), encode(repeat('a', 57)::bytea, 'base64'), encode(repeat('a', 120)::bytea, 'base64'), decode('6162', 'hex'), decode('YWI=', 'base64'), sha256('abc'), sha512(''), md5('a'::bytea), octet_length('ab'::bytea)
SELECT length(1)
SELECT upper(i) FROM t
SELECT lenght(x) FROM t
SELECT left(x, 1.5) FROM t
-- Numbers
SELECT id, abs(s), abs(i), abs(b), abs(n), abs(r), abs(f), sign(i), sign(n), sign(f), ceil(n), ceiling(m), floor(n), floor(m), ceil(f), floor(r), ceil(i) FROM t
SELECT id, round(n), round(f), round(i), round(n, 1), round(m, 3), round(m, -2), round(n, 5), round(i, -1), round(b, 2), trunc(n), trunc(m, 2), trunc(f), trunc(m, -3), round(m, s) FROM t
SELECT round(2.5), round(-2.5), round(2.5::float8), round(0.5::float8), round(99.95, 1), round(1234.5, -10), round(1.5, NULL), round(2.50, 1)::text, round(7, 2)::text, ceil(-0.5), floor(-0.5), round(5, -1)
SELECT round(f, 2) FROM t
SELECT id, round(r::numeric, 2), round(n / 3, 4), round(sqrt(abs(n)), 6), round(ln(abs(m) + 1), 8) FROM t
SELECT mod(7, 3), mod(-7, 3), mod(7.5, 2), gcd(12, -18), lcm(4, 6), gcd(0, 0), lcm(0, 5), pi(), degrees(pi()), radians(180)
SELECT power(2, 10), pow(2, 0.5), power(1.1, 2), power(2::float8, 0.5), sqrt(16), sqrt(6.25), round(sqrt(6.25)), cbrt(27), exp(1), exp(1.0), ln(10), ln(2.0), log(1000), log(100.0), log10(0.001), log(2, 8), log(10, 1000), floor(log(5, 125))
SELECT sin(1), cos(1), tan(1), cot(1), asin(0.5), acos(0.5), atan(1), atan2(1, -1), sinh(1), cosh(1), tanh(1), cot(0)
SELECT sqrt(-1)
SELECT ln(0)
SELECT log(-1.0)
SELECT power(0, -1)
SELECT power(-8, 0.5)
SELECT power(10, 400)
SELECT exp(1000)
SELECT asin(2)
SELECT id, width_bucket(n, 0, 10, 5), width_bucket(f, 0, 10, 4), width_bucket(i, 10, 0, 5), width_bucket(n, 10, 0, 4), width_bucket(0.3, 0, 0.9, 3) FROM t
SELECT width_bucket(1, 2, 2, 3)
-- JSON
SELECT id, to_json(i), to_json(n), to_json(x), to_json(o), to_json(d), to_json(ts), to_json(tz), to_json(f), to_json(u), json_build_array(i, x, NULL, o) FROM t
SELECT to_json(ARRAY[1, NULL, 3]), to_json(ARRAY['a', 'b"']), json_build_array(), to_json('NaN'::float8)
-- The session
SELECT now() = current_timestamp, current_date = now()::date, localtimestamp = now()::timestamp, now() > '2020-01-01', current_user IS NULL, current_schema IS NULL, current_schema() IS NULL, length(version()) > 0, age(current_date), pg_catalog.length('a')
SELECT count(DISTINCT r), min(r) >= 0, max(r) < 1, count(DISTINCT g) FROM (SELECT random() AS r, gen_random_uuid() AS g FROM t) z
SELECT count(*) FROM (SELECT random() AS r FROM generate_series(1, 100)) z WHERE r = r
SELECT count(*) FROM (SELECT random() AS p, random() AS q FROM t) z WHERE p = q
-- Series
SELECT * FROM generate_series(1, 5)
SELECT g, g / 2 FROM generate_series(10, 1, -3) g
SELECT * FROM generate_series(5000000000, 5000000002) AS z(n)
SELECT * FROM generate_series(1, 0)
SELECT * FROM generate_series(1, NULL)
SELECT * FROM generate_series(1, 2, 0)
SELECT generate_series(1, 3)
SELECT id, generate_series(1, k) AS n FROM a
SELECT id, n FROM a, generate_series(k, 3) n
SELECT id, n FROM a LEFT JOIN LATERAL generate_series(1, a.k - 2) n ON true
SELECT * FROM generate_series(1, (SELECT max(k) FROM a))
SELECT * FROM generate_series(TIMESTAMP '2024-01-31', '2024-06-01', '1 month')
SELECT day, day::date FROM generate_series(DATE '2024-03-08', DATE '2024-03-12', INTERVAL '1 day') day
SELECT id, (SELECT sum(n) FROM generate_series(1, a.k) n) FROM a
SELECT json_agg(n) FROM generate_series(3, 1, -1) n
-- Parts of JSON
SELECT j -> 'a', j ->> 'a', j -> 'a' -> 0, j -> 'a' ->> -1, j ->> 'b', j ->> 1, j -> 'n', j ->> 'n', j -> 'a' -> 9 FROM (VALUES ('{"a": [1.50, "x\ny"], "b": 1, "b": "é", "n": null}'::json), ('[0, {"k": 2}]'), ('7'), (NULL)) z(j)
SELECT json_array_length('[1, [2, 3]]'), ('{"a": "7"}'::json ->> 'a')::int + 1, 'AB' ~ '(?i)^ab'
SELECT json_array_length('{}')
