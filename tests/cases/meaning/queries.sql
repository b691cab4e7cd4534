-- Names and labels
SELECT A.ID, a.k, (v), w AS label, k + 1, -k, k::text, 1::int, 'a'::varchar, CASE WHEN true THEN 1 END, CASE WHEN true THEN 1 ELSE k END, coalesce(k, 1), true, DATE '2024-01-01', (SELECT max(k) FROM b), EXISTS (SELECT 1), trim(w) FROM a
SELECT k, k, *, a.* FROM a
SELECT * FROM a AS z(p, q)
SELECT * FROM a AS z(p, q, r, s, t)
SELECT a.k FROM a z
SELECT nope FROM a
SELECT a.nope FROM a
SELECT * FROM nope
SELECT k FROM a, b
SELECT * FROM a, a
SELECT k FROM (SELECT k, v AS k FROM a) z
SELECT * FROM (SELECT k, v AS k, k FROM a) z
SELECT k AS n FROM a WHERE n > 1
SELECT *
SELECT * FROM (SELECT 1, 'a', NULL) z WHERE 1 = 0
SELECT p + 1 FROM (SELECT '1' AS p) z
SELECT a.id, z.* FROM a LEFT JOIN (SELECT k, 'found' AS tag, 1 AS one, coalesce(v, 0) AS v FROM b) z ON z.k = a.k
-- Order and limits
SELECT k, v FROM a ORDER BY k DESC, v NULLS FIRST, id
SELECT w FROM a ORDER BY k NULLS FIRST, v DESC NULLS LAST, id
SELECT id AS k, k AS id FROM a ORDER BY k DESC
SELECT id AS k FROM a ORDER BY k + 0, a.id
SELECT k, id FROM a ORDER BY 1, (2) DESC, 1 DESC
SELECT k AS z, v AS z FROM a ORDER BY z
SELECT k FROM a ORDER BY 2
SELECT k FROM a ORDER BY 'k'
SELECT id FROM a ORDER BY (SELECT count(*) FROM b WHERE b.k = a.k), id
SELECT id FROM a ORDER BY id LIMIT 3 OFFSET 2
SELECT id FROM a ORDER BY id OFFSET 6 ROWS FETCH NEXT 5 ROWS ONLY
SELECT id FROM a ORDER BY id FETCH FIRST ROW ONLY
SELECT id FROM a ORDER BY id LIMIT NULL OFFSET NULL
SELECT id FROM a ORDER BY id LIMIT ALL
SELECT id FROM a ORDER BY id LIMIT '2' OFFSET 1 + 1
SELECT id FROM a ORDER BY id LIMIT 1.5
SELECT id FROM a ORDER BY id LIMIT 9223372036854775807 OFFSET 1
SELECT id FROM a LIMIT 0
SELECT id FROM a LIMIT -1
SELECT id FROM a OFFSET -1
SELECT k FROM a ORDER BY k FETCH FIRST 4 ROWS WITH TIES
SELECT k FROM a ORDER BY k OFFSET 1 FETCH FIRST 3 ROWS WITH TIES
SELECT id FROM (SELECT * FROM a ORDER BY id DESC) z LIMIT 3
SELECT id FROM (SELECT id FROM a ORDER BY v, id DESC) z WHERE id > 1 LIMIT 3 OFFSET 1
SELECT id FROM (SELECT id FROM a ORDER BY id LIMIT 5 OFFSET 1) z WHERE id > 3 LIMIT 2 OFFSET 1
SELECT string_agg(w, ''), json_agg(id) FROM (SELECT * FROM a ORDER BY id DESC) z
SELECT id, row_number() OVER (), lag(id) OVER () FROM (SELECT * FROM a ORDER BY v, id DESC) z
-- DISTINCT
SELECT DISTINCT k, w FROM a
SELECT DISTINCT k, k, 'x', NULL FROM a
SELECT DISTINCT k + 1 FROM a ORDER BY k + 1 DESC LIMIT 3
SELECT DISTINCT k FROM a ORDER BY k NULLS FIRST LIMIT 2
SELECT DISTINCT k FROM a ORDER BY v
SELECT DISTINCT ON (k) k, v, id FROM a ORDER BY k, v DESC, id
SELECT DISTINCT ON (w, k > 1) id FROM a ORDER BY k > 1, w, id DESC
SELECT DISTINCT ON (1) w, sum(v) FROM a GROUP BY w, k ORDER BY 1, 2 DESC LIMIT 3
SELECT DISTINCT ON (k) k FROM a ORDER BY v
-- Joins
SELECT * FROM a JOIN b USING (k)
SELECT * FROM a LEFT JOIN b USING (k, w) WHERE k > 1
SELECT k, a.k, b.k FROM a RIGHT JOIN b USING (k)
SELECT k, count(*) FROM a FULL JOIN b USING (k) GROUP BY k
SELECT * FROM a FULL JOIN b USING (k) FULL JOIN c USING (k) WHERE k IS NOT NULL
SELECT k, (SELECT count(*) FROM (SELECT v AS p FROM c) z WHERE p > k) FROM a FULL JOIN b USING (k)
SELECT * FROM a NATURAL JOIN b
SELECT * FROM a NATURAL FULL JOIN (SELECT k, v AS p FROM b) z
SELECT * FROM c NATURAL LEFT JOIN (SELECT 1 AS p WHERE false) z
SELECT z.k, z.p FROM (a JOIN (SELECT k, v AS p FROM b) y USING (k)) z
SELECT * FROM a JOIN b USING (nope)
SELECT a.id, b.id, c.id FROM a LEFT JOIN (b JOIN c ON b.k = c.k) ON a.k = b.k
SELECT a.id, b.id FROM a, c JOIN b ON a.k = b.k
SELECT a.id, b.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k WHERE a.v = b.v
SELECT a.id, b.id, c.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k JOIN c ON a.v = c.v
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k WHERE a.v IS NOT DISTINCT FROM b.v
SELECT a.id, b.id FROM a, b WHERE (a.k = b.k AND a.v > 5) OR (a.k = b.k AND b.w = 'y')
SELECT a.id, b.id FROM a LEFT JOIN b ON false
SELECT a.id, b.id FROM a FULL JOIN b ON true
SELECT a.id, e.id FROM a FULL JOIN e ON a.k = e.k
SELECT a.id, b.id FROM a RIGHT JOIN b ON a.k < b.k AND b.v > 2
SELECT l.id, r.id FROM t l JOIN t r ON l.n = r.b OR l.f = r.n
SELECT l.id, r.id FROM t l JOIN t r ON l.u = r.u AND l.d <= r.ts
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND EXISTS (SELECT 1 FROM c WHERE c.v = b.v)
SELECT a.id, b.id FROM a LEFT JOIN b ON b.id = (SELECT max(id) FROM b y WHERE y.k = a.k)
SELECT a.id, b.id FROM a JOIN b ON a.v IN (SELECT c.v FROM c WHERE c.k <> b.k)
SELECT a.id, z.* FROM a, LATERAL (SELECT b.id, b.v + a.v FROM b WHERE b.k = a.k) z
SELECT a.id, z.* FROM a LEFT JOIN LATERAL (SELECT id FROM b WHERE b.k >= a.k ORDER BY v DESC, id LIMIT 2) z ON z.id > 1
SELECT a.id, z.* FROM a CROSS JOIN LATERAL (SELECT count(*), max(v) FROM b WHERE b.k = a.k) z
SELECT a.id, z.* FROM a, LATERAL (SELECT a.k * 2 AS p) y, LATERAL (VALUES (p), (a.v)) z(q)
SELECT a.id, b.id, z.* FROM a, b LEFT JOIN LATERAL (SELECT c.id FROM c WHERE c.k = a.k AND c.v = b.v) z ON true
SELECT * FROM a, (SELECT a.k) z
-- Aggregates
SELECT count(*), count(i), sum(s), sum(i), sum(b), sum(n), sum(m), sum(r), sum(f), avg(s), avg(i), avg(b), avg(n), avg(m), avg(r), avg(f) FROM t
SELECT o, min(i), max(b), min(n), max(r), min(f), min(x), max(x), min(d), max(ts), min(tz), max(tm), avg(n)::numeric(38,20)::text FROM t GROUP BY o
SELECT count(*), count(k), sum(k), avg(k), min(w), bool_and(k > 0), string_agg(w, ','), json_agg(k), stddev(k), sum(k * 1.5), avg(k::float8), max(k::float8) FROM e
SELECT sum(v), avg(v) FROM (VALUES (9223372036854775807), (9223372036854775807), (1)) z(v)
SELECT sum(v), avg(v) FROM (VALUES (2147483647), (2147483647)) z(v)
SELECT sum(v), sum(DISTINCT v) FROM (VALUES (40000000000000000000000000000000000000), (40000000000000000000000000000000000000), (-1)) z(v)
SELECT sum(n * m * n), avg(n * m) FROM t
SELECT w, count(DISTINCT k), sum(DISTINCT v), avg(DISTINCT v), count(*) FILTER (WHERE v > 5), sum(v) FILTER (WHERE k = 1), avg(v) FILTER (WHERE k = 9), max(DISTINCT k) FROM a GROUP BY w
SELECT count(DISTINCT k), count(*), sum(v) FROM a
SELECT count(DISTINCT k), sum(v), min(w) FROM e
SELECT w, count(DISTINCT k), sum(v), max(id) FROM a GROUP BY w
SELECT count(DISTINCT n), sum(n), avg(DISTINCT n) FROM t
SELECT count(DISTINCT k) FILTER (WHERE v > 5) FROM a
SELECT k, bool_and(v > 5), bool_or(v > 5), every(w = 'x'), bit_and(v), bit_or(v), bit_xor(id) FROM a GROUP BY k
SELECT k, string_agg(w, ',' ORDER BY id DESC), string_agg(DISTINCT w, NULL), json_agg(v ORDER BY id), to_json(array_agg(DISTINCT v ORDER BY v DESC)), json_agg(w ORDER BY v, id) FILTER (WHERE id > 2) FROM a GROUP BY k
SELECT json_agg(d ORDER BY id), json_agg(tz ORDER BY id), json_agg(f ORDER BY f), json_agg(o ORDER BY id), json_agg(u ORDER BY id) FROM t
SELECT k, stddev(v), stddev_pop(v), variance(v), var_pop(v), var_samp(v::float8), corr(v, id), covar_pop(v, id), covar_samp(v, id) FROM a GROUP BY k
SELECT corr(v, id), corr(1, id), round(stddev_samp(v), 6) FROM a
SELECT w, percentile_cont(0.5) WITHIN GROUP (ORDER BY v), percentile_cont(0.3) WITHIN GROUP (ORDER BY id DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY v), percentile_disc(0) WITHIN GROUP (ORDER BY w), mode() WITHIN GROUP (ORDER BY k) FROM a GROUP BY w
SELECT sum(CASE WHEN k = 1 AND (v = 10 OR w = 'z') THEN 1 END), sum(CASE WHEN (k = 1 AND v = 10) OR w = 'z' THEN 1 END) FROM a
SELECT count((NOT k > 1) IS NULL), count(NOT (k > 1 IS NULL)), bool_and(NOT (k > 1 AND v > 1)), bool_and(NOT k > 1 AND v > 1) FROM a
SELECT sum(k - (v - id)), sum(k - v - id), count(1), count('a'), count(NULL) FROM a
SELECT sum(w) FROM a
SELECT sum(sum(v)) FROM a
SELECT k FROM a WHERE sum(v) > 1
SELECT length(DISTINCT w) FROM a
-- Groups
SELECT k + 1, (k + 1) * 2, count(*) FROM a GROUP BY k + 1
SELECT k % 2 AS odd, sum(v) FROM a GROUP BY odd ORDER BY sum(v), odd
SELECT v AS k, count(*) FROM a GROUP BY k
SELECT w, 'x', 5000000000, count(*) FROM a GROUP BY 1, 2, 3, w
SELECT 'x', count(*) FROM e GROUP BY 1
SELECT w FROM a GROUP BY w HAVING count(*) > 1 AND min(k) < 3 ORDER BY max(id)
SELECT 1 FROM a HAVING true
SELECT 1 FROM e GROUP BY ()
SELECT count(*) FROM a HAVING false
SELECT count(*) FROM a WHERE false HAVING count(*) = 0
SELECT * FROM (SELECT count(*) AS n FROM a) z WHERE 1 = 0
SELECT k, v FROM a GROUP BY k
SELECT k FROM a HAVING k > 1
SELECT k FROM a GROUP BY k ORDER BY v
SELECT count(*) FROM a GROUP BY 1
SELECT * FROM (SELECT count(*) AS n, 1 AS one FROM a) z WHERE one = 2
SELECT * FROM (SELECT k, count(*), 1 AS one FROM a GROUP BY ROLLUP (k)) z WHERE one = 2
SELECT count(*) FROM (SELECT k, count(*) AS n FROM a GROUP BY k HAVING random() < 0.5) z WHERE k IN (1, 3) AND n <> 2
SELECT z.k, count(*), sum(n) FROM c LEFT JOIN (SELECT k, count(*) AS n FROM a GROUP BY k) z ON z.k = c.k OR (z.k IS NULL AND c.id = 1) GROUP BY z.k
SELECT z.k, count(*) FROM c LEFT JOIN (SELECT k, count(*) AS n FROM a GROUP BY k) z ON z.k = c.k OR (z.k IS NULL AND c.id = 1) GROUP BY z.k, n
SELECT k, (SELECT count(*) FROM b WHERE b.v = a.v) FROM a GROUP BY k
SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k), sum((SELECT max(v) FROM c WHERE c.v <= a.v)) FROM a GROUP BY k HAVING sum(v) IN (SELECT v FROM c) OR k IN (SELECT k FROM b)
SELECT (SELECT max(v) FROM b WHERE b.k = a.k), count(*) FROM a GROUP BY (SELECT max(v) FROM b WHERE b.k = a.k)
SELECT k, w, sum(v), grouping(k), grouping(w, k) FROM a GROUP BY ROLLUP (k, w)
SELECT k, w, count(*), count(DISTINCT v) FROM a GROUP BY CUBE (k, w) HAVING grouping(k) = 1 OR k > 1
SELECT k, w, v, count(*) FROM a GROUP BY v, GROUPING SETS ((k, w), (k), (), (k))
SELECT k, w, count(*) FROM a GROUP BY ROLLUP ((k, w)) ORDER BY grouping(k), k, w
SELECT k, count(*), sum(v) FROM e GROUP BY ROLLUP (k)
SELECT k, count(*) FROM a WHERE false GROUP BY ROLLUP (k)
SELECT * FROM (SELECT k, w, count(*) FROM a GROUP BY CUBE (k, w)) z WHERE k IS NULL
SELECT * FROM (SELECT k, count(*) FROM a GROUP BY ROLLUP (k)) z WHERE k = 1 OR k IS NULL
SELECT k, count(*) FROM (SELECT k, w, count(*) AS n FROM a GROUP BY ROLLUP (k, w)) z GROUP BY k, w
SELECT DISTINCT k, n FROM (SELECT k, count(*) AS n FROM a GROUP BY ROLLUP (k)) z
SELECT k % 2, coalesce(w, 'all'), sum(k) FROM a GROUP BY ROLLUP (k % 2, w)
SELECT k FROM a GROUP BY ROLLUP (k, k)
SELECT k, grouping(k) FROM a GROUP BY k
SELECT grouping(v) FROM a GROUP BY k
-- Set operations
SELECT k FROM a UNION SELECT k FROM b
SELECT k, w FROM a UNION ALL SELECT 1.5, NULL UNION ALL SELECT '2', 'q'
SELECT NULL, '2024-01-01' UNION SELECT 1, DATE '2024-01-01'
SELECT k, v FROM a INTERSECT SELECT k, v FROM b
SELECT k FROM a INTERSECT ALL SELECT k FROM b
SELECT k FROM a EXCEPT SELECT k FROM c
SELECT k, w FROM a EXCEPT ALL SELECT k, w FROM b
SELECT k FROM a EXCEPT ALL SELECT k FROM e
SELECT k FROM a UNION SELECT k FROM b INTERSECT SELECT k FROM c EXCEPT SELECT 1
SELECT k, k FROM a UNION SELECT v, k FROM b ORDER BY 2 DESC, 1 LIMIT 5
(SELECT id FROM a ORDER BY id DESC LIMIT 2) UNION ALL (SELECT id FROM b ORDER BY id LIMIT 1) ORDER BY id
SELECT count(*) FROM (SELECT k FROM a UNION ALL SELECT k FROM b UNION SELECT k FROM c UNION ALL SELECT k FROM c) z
SELECT k FROM a UNION SELECT k, v FROM b
SELECT k FROM a UNION SELECT w FROM b
VALUES (1, 'a', NULL), (2.5, NULL, NULL), (NULL, 'c', NULL)
VALUES (2), (1), (3) ORDER BY column1 DESC LIMIT 2
SELECT * FROM (VALUES (1 + 1, (SELECT max(k) FROM a)), (CASE WHEN true THEN 3 END, 4)) z
VALUES (1), (1, 2)
VALUES (1), (true)
-- WITH
WITH z AS (SELECT k, sum(v) AS s FROM a GROUP BY k) SELECT * FROM z l JOIN z r ON l.s < r.s
WITH a AS (SELECT k + 100 AS k FROM a), y(p) AS MATERIALIZED (SELECT * FROM a) SELECT * FROM y, (WITH y AS (SELECT 1 AS q) SELECT * FROM y) x
WITH z AS (SELECT 1), z AS (SELECT 2) SELECT * FROM z
SELECT id, (WITH z AS (SELECT v FROM b WHERE b.k = a.k) SELECT count(*) FROM z l, z r) FROM a
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM z WHERE n < 10) SELECT n FROM z
WITH RECURSIVE z(n) AS (VALUES (0) UNION SELECT (n + 3) % 7 FROM z) SELECT count(*), sum(n) FROM z
WITH RECURSIVE z(p, q) AS (SELECT 0, 1 UNION SELECT (p + 1) % 2, (q + 1) % 3 FROM z) SELECT p FROM z
WITH RECURSIVE z(n, p, q) AS (SELECT 1, 0::bigint, 1::bigint UNION ALL SELECT n + 1, q, p + q FROM z WHERE n < 50) SELECT p FROM z WHERE n > 45
WITH RECURSIVE z AS (SELECT id, k, w::text AS path, 1 AS depth FROM a WHERE id = 8 UNION ALL SELECT a.id, a.k, path || '/' || a.w, depth + 1 FROM z JOIN a ON a.id = z.k WHERE depth < 6) SELECT * FROM z
WITH RECURSIVE z(n, s) AS (SELECT 1, NULL::int UNION ALL SELECT n + 1, (SELECT max(v) FROM a WHERE a.k = z.n) FROM z WHERE n < 4) SELECT * FROM z l JOIN z r USING (n)
WITH RECURSIVE z(n, v) AS (SELECT 1, 100.0 UNION ALL SELECT n + 1, v * 1.05 FROM z WHERE n < 6) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM z) SELECT n FROM z LIMIT 5
WITH RECURSIVE y AS (SELECT k FROM a UNION SELECT k FROM c), z(n) AS (SELECT min(k) FROM y UNION ALL SELECT n + 1 FROM z WHERE n IN (SELECT k FROM y)) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT max(n) + 1 FROM z) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT l.n FROM z l, z r) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM z WHERE n < 3) SELECT * FROM z
-- Subqueries
SELECT id, k IN (SELECT k FROM b), k NOT IN (SELECT k FROM b), k IN (SELECT k FROM c), k NOT IN (SELECT k FROM c), k IN (SELECT k FROM e), k NOT IN (SELECT k FROM e), 1 IN ((SELECT k FROM b)) FROM a
SELECT id, k > ANY (SELECT k FROM b), k >= ALL (SELECT k FROM c WHERE k < 5), k <> ALL (SELECT k FROM b), k = ALL (SELECT k FROM e), v < ALL (SELECT v FROM b WHERE b.k = a.k) FROM a
SELECT id, (k, v) IN (SELECT k, v FROM b), (k, w) NOT IN (SELECT k, w FROM c), (k, v) < ANY (SELECT k, v FROM c) FROM a
SELECT id FROM a WHERE (k, v) NOT IN (SELECT k, v FROM b WHERE id <> 4)
SELECT id FROM a WHERE k NOT IN (SELECT k FROM c)
SELECT id FROM a WHERE v NOT IN (SELECT v FROM b WHERE b.k = a.k)
SELECT id FROM a WHERE '1' IN (SELECT k FROM b) AND w IN (SELECT 'x')
SELECT id FROM a WHERE k IN (SELECT k, v FROM b)
SELECT id FROM a WHERE k IN (SELECT w FROM b)
SELECT (SELECT k FROM a)
SELECT (SELECT k, v FROM a)
SELECT (SELECT k FROM e), (SELECT w FROM a WHERE id = 1), (SELECT u FROM t WHERE id = 1), (SELECT f FROM t WHERE id = 1), (SELECT NULL), EXISTS (SELECT 1 FROM e), NOT EXISTS (SELECT max(k) FROM e)
SELECT id, (SELECT v FROM b WHERE b.k = a.k) FROM a
SELECT id, (SELECT v FROM b WHERE b.k = a.k) FROM a WHERE k > 2
SELECT id, CASE WHEN k > 2 THEN (SELECT v FROM b WHERE b.k = a.k) END FROM a
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k), (SELECT count(*) + a.v FROM b WHERE b.k < a.k), (SELECT coalesce(sum(v), -1) FROM b WHERE b.k = a.k), (SELECT avg(v) FROM b WHERE b.w = a.w AND b.id <> a.id), (SELECT a.k), (SELECT sum(b.v * a.k) FROM b) FROM a
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k HAVING count(*) < 2), (SELECT count(*) FROM b WHERE b.k = a.k GROUP BY b.k), (SELECT DISTINCT w FROM b WHERE b.k = a.k AND w IS NOT NULL), (SELECT count(*) FROM b WHERE a.k IS NULL) FROM a
SELECT id, (SELECT id FROM b WHERE b.k <= a.k ORDER BY abs(b.v - a.v), id LIMIT 1 OFFSET 1), (SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY id) AS n FROM b WHERE b.k = a.k) z) FROM a
SELECT id, (SELECT count(*) FROM (SELECT v FROM b WHERE b.k = a.k UNION SELECT v FROM c WHERE c.k > a.k UNION ALL SELECT a.v) z), (SELECT count(*) FROM (SELECT v FROM b EXCEPT SELECT a.v) z) FROM a
SELECT id, (SELECT count(c.id) FROM b LEFT JOIN c ON c.k = b.k AND c.v < a.v), (SELECT count(*) FROM (SELECT * FROM b WHERE b.k = a.k) y RIGHT JOIN c ON y.v = c.v) FROM a
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND NOT EXISTS (SELECT 1 FROM c WHERE c.k = b.k AND c.v = a.v))
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k OFFSET 1) OR EXISTS (SELECT 1 FROM c WHERE c.k = a.k LIMIT 0)
SELECT id FROM a WHERE EXISTS (SELECT count(*) FROM b WHERE b.k = a.k)
SELECT id FROM a WHERE v > (SELECT avg(v) FROM a y WHERE y.w = a.w) OR (SELECT min(k) FROM c) = k
SELECT id, (SELECT (SELECT (SELECT a.k + b.k) FROM c WHERE c.id = 1) FROM b WHERE b.id = a.id) FROM a
SELECT id, (SELECT count(*) FROM b WHERE b.k > z.k) FROM (SELECT * FROM a ORDER BY id LIMIT 3) z
-- Windows
SELECT id, row_number() OVER (ORDER BY k, id), rank() OVER (ORDER BY k), dense_rank() OVER (ORDER BY k DESC), percent_rank() OVER (ORDER BY k), cume_dist() OVER (PARTITION BY w ORDER BY v), ntile(3) OVER (ORDER BY id), ntile(5) OVER (ORDER BY id), ntile(20) OVER (ORDER BY id), rank() OVER () FROM a
SELECT id, lag(v) OVER w, lead(v, 2) OVER w, lag(v, -1) OVER w, lag(v, 0) OVER w, lag(v, 1, k) OVER w, lead(v, 1, 0.5) OVER w, lag(w, 1, 'none') OVER w, lag(id, NULL) OVER w, lag(1) OVER w FROM a WINDOW w AS (ORDER BY id)
SELECT id, first_value(v) OVER w, last_value(v) OVER w, nth_value(v, 2) OVER w, last_value(id) OVER (w ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING), first_value(1) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING), nth_value(id, 2) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM a WINDOW p AS (PARTITION BY w), w AS (p ORDER BY id)
SELECT id, sum(v) OVER (), sum(v) OVER (ORDER BY k), count(*) OVER (PARTITION BY k), avg(v) OVER (ORDER BY id ROWS 1 PRECEDING), min(w) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), max(v) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING), count(v) FILTER (WHERE k > 1) OVER (ORDER BY id), bool_or(v > 5) OVER (ORDER BY id ROWS 1 PRECEDING) FROM a
SELECT id, sum(v) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY k DESC RANGE 1 PRECEDING), sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY k, w RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING), sum(id) OVER (RANGE CURRENT ROW), count(*) OVER (ORDER BY k NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING), count(*) OVER (ORDER BY k GROUPS BETWEEN 2 FOLLOWING AND 3 FOLLOWING) FROM a
SELECT id, count(*) OVER (ORDER BY d RANGE INTERVAL '1 month' PRECEDING), count(*) OVER (ORDER BY ts RANGE BETWEEN '29 days 13 hours' PRECEDING AND CURRENT ROW), count(*) OVER (ORDER BY n RANGE 1.455 PRECEDING), count(*) OVER (ORDER BY f RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY b RANGE 9223372036854775807 PRECEDING) FROM t
SELECT id, sum(f) OVER w, avg(f) OVER w, max(f) OVER w, sum(n) OVER w, avg(b) OVER w, sum(n * m * n) OVER w, json_agg(i) OVER w, string_agg(x, '|') OVER w, min(ts - tz::timestamp) OVER w FROM t WINDOW w AS (ORDER BY id ROWS 1 PRECEDING)
SELECT id, json_agg(id) OVER (ORDER BY id), json_agg(id) OVER (ORDER BY id DESC), stddev(v) OVER (ORDER BY id), stddev(v) OVER (ORDER BY id DESC), nth_value(id, 2) OVER (ORDER BY id DESC), sum(v::float8) OVER (ORDER BY id DESC), first_value(id) OVER (ORDER BY id DESC) FROM a
SELECT k, sum(v), sum(sum(v)) OVER (ORDER BY k), rank() OVER (ORDER BY count(*) DESC), 100.0 * count(*) / sum(count(*)) OVER () FROM a GROUP BY k
SELECT * FROM (SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY id DESC) AS n FROM a) z WHERE n = 1 AND id > 2
SELECT id, lead(id, 2) OVER (ORDER BY id), count(*) OVER (), sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING) FROM a ORDER BY id LIMIT 2
SELECT id, lead(id, 2) OVER (ORDER BY id), ntile(4) OVER (ORDER BY id) FROM a ORDER BY id LIMIT 3
SELECT id FROM a ORDER BY row_number() OVER (ORDER BY v, id) DESC
SELECT id, sum((SELECT count(*) FROM b WHERE b.k = a.k)) OVER (ORDER BY id), row_number() OVER (ORDER BY id) - 5 FROM a
SELECT DISTINCT w, count(*) OVER (PARTITION BY w) FROM a
SELECT id FROM a WHERE row_number() OVER () = 1
SELECT row_number() FROM a
SELECT sum(v) OVER nope FROM a
SELECT sum(v) OVER (ORDER BY id ROWS -1 PRECEDING) FROM a
SELECT sum(v) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM a
SELECT ntile(0) OVER () FROM a
-- Rows that are computed twice
WITH z AS (SELECT k, w FROM a LIMIT 3) SELECT * FROM z EXCEPT ALL SELECT * FROM z
WITH z AS (SELECT k, string_agg(w, '' ORDER BY id) AS s, json_agg(DISTINCT v)::text AS j, sum(v::float8) AS f, rank() OVER (ORDER BY min(w) ROWS 1 PRECEDING) AS r, lag(k) OVER (ORDER BY k) AS p, count(*) OVER () AS n FROM a GROUP BY k) SELECT * FROM z UNION ALL SELECT * FROM z
WITH z AS (SELECT k, count(*) AS n, grouping(k) AS g FROM a GROUP BY ROLLUP (k)) SELECT *, (SELECT count(*) FROM z y WHERE y.n > z.n) FROM z
SELECT o, sum(f), sum(DISTINCT f), avg(DISTINCT f), sum(f) FILTER (WHERE id > 5), sum(DISTINCT r) FROM t GROUP BY o
-- Constants and columns that the optimizer confuses
SELECT k, row_number() OVER (PARTITION BY k, v) FROM (SELECT count(*) AS k FROM a) l JOIN (SELECT max(id) AS v FROM a) r ON k = v
SELECT k, v, row_number() OVER (PARTITION BY k, v ORDER BY id) FROM a WHERE k = v OR k = 3 ORDER BY k, v, 3
SELECT id, 1 AS p, 1 AS q, rank() OVER (PARTITION BY 1 ORDER BY 2), count(*) OVER (ORDER BY NULL::int) FROM a ORDER BY 2, 3, id
SELECT z.one, a.id FROM a LEFT JOIN (SELECT 1 AS one, k FROM c) z ON z.k = a.k ORDER BY z.one, a.id, z.k
SELECT c.k, a.id FROM a LEFT JOIN c ON c.k = a.k AND c.k = 3 ORDER BY c.k NULLS FIRST, a.id
SELECT c.k, count(*) FROM (SELECT * FROM c WHERE k = 3 LIMIT 5) c FULL JOIN a ON c.k = a.k GROUP BY c.k ORDER BY 1
SELECT * FROM (SELECT 1 AS p, id FROM a UNION ALL SELECT 0, id FROM b) z ORDER BY p, id
SELECT * FROM (SELECT NULL::int AS p, id FROM c UNION ALL SELECT 1, id FROM c) z ORDER BY p NULLS FIRST, id LIMIT 5
SELECT v FROM (SELECT * FROM (VALUES (9007199254740993, 1), (9007199254740992, 2)) z(b, v) ORDER BY b, v LIMIT 2) z ORDER BY b::float8, v
SELECT id FROM (SELECT * FROM t ORDER BY ts, id LIMIT 8) z ORDER BY ts::date, id DESC
SELECT id FROM (SELECT * FROM a ORDER BY v, id LIMIT 8) z ORDER BY v > 5, id
SELECT id FROM (SELECT * FROM a ORDER BY v, id LIMIT 8) z ORDER BY v < 5, v IS NULL, id
SELECT p AND q FROM (SELECT k > 1 AS p, v > 1 AS q FROM a ORDER BY 1, 2 LIMIT 8) z ORDER BY 1
SELECT count(k), count(*), min(k), max(k), count(DISTINCT k), count(*) FILTER (WHERE k > 1), max(k) FILTER (WHERE k < 2) FROM (VALUES (1), (1), (NULL), (3)) z(k)
SELECT count(*), count(*) FILTER (WHERE n > 1), count(DISTINCT 1), max(5), min(n) FROM generate_series(1, 4) n
SELECT count(*), max(5), min('a') FROM (SELECT * FROM (VALUES (1), (2)) z OFFSET 2) z
SELECT count(*) FROM (SELECT 1 FROM a, (VALUES (1), (2)) z LIMIT 11 OFFSET 8) z
SELECT count(*) FROM (SELECT DISTINCT k FROM a LIMIT 4 OFFSET 2) z
SELECT k FROM a GROUP BY k ORDER BY max(v) DESC NULLS FIRST, k LIMIT 1
SELECT max(v) FROM a GROUP BY k ORDER BY 1 DESC LIMIT 1
SELECT min(w) FROM a GROUP BY v ORDER BY 1 NULLS FIRST LIMIT 2
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE coalesce(b.v, 0) = 0
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE concat(b.w, 'z') = 'z' AND greatest(b.v, 1) = 1
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE NOT (b.v > 0 AND a.v > 5)
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE a.v IN (b.v, 2) OR (b.v > 1) IS NULL
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE (b.v > 0 AND a.v > 5) = false
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE length((b.v > 0 AND a.v > 5)::text) = 5
SELECT a.id FROM a LEFT JOIN b ON a.k = b.k WHERE 2 IN (b.v, a.v)
SELECT id, k IN (1, 2, 3, NULL), w NOT IN ('x', 'q', 'r', 's'), k IN (NULL, NULL) FROM a
SELECT id, u IN ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', NULL), o IN (true, NULL), tz IN ('2024-03-10 07:30+00', '2000-01-01'), d IN ('2024-01-31', TIMESTAMP '2024-02-29 01:00'), n IN (1.5, 7, 0.051), tm NOT IN ('00:00', '10:20:30') FROM t
SELECT u, tm, tz, o, count(*), min(m) FROM t GROUP BY u, tm, tz, o
SELECT l.id, (SELECT r.u FROM t r WHERE r.id = l.id + 1), (SELECT r.o FROM t r WHERE r.id = l.id), (SELECT r.ts - r.d FROM t r WHERE r.id = l.id), (SELECT to_json(x) FROM t r WHERE r.id = l.id), (SELECT count(*) FROM t r WHERE r.f < l.f AND r.u >= l.u AND r.tz <> l.tz) FROM t l
SELECT l.id, r.id FROM t l JOIN t r ON l.b = r.n / 1.0
SELECT l.id, r.id FROM t l JOIN t r ON l.f = -r.f
SELECT l.id, r.id FROM t l JOIN t r ON l.tm - TIME '00:00' = r.tm::interval
SELECT id, lag(u) OVER w, lead(tz) OVER w, first_value(o) OVER w, lag(d - ts) OVER w, max(tz) OVER w, lag(to_json(x)) OVER w FROM t WINDOW w AS (ORDER BY id)
SELECT id, rank() OVER (ORDER BY u), count(*) OVER (ORDER BY o), count(*) OVER (PARTITION BY tm::interval ORDER BY tz), count(*) OVER (ORDER BY tm::interval), count(*) OVER (ORDER BY x) FROM t
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k) + (SELECT count(*) FROM b WHERE b.k = a.k) FROM a WHERE (SELECT true) GROUP BY id, k ORDER BY (SELECT a.id)
SELECT z.one, count(*) FROM a LEFT JOIN (SELECT 1 AS one, k FROM c) z ON z.k = a.k GROUP BY z.one ORDER BY 1
SELECT a.id, n, rank() OVER (ORDER BY n), count(*) OVER (PARTITION BY n) FROM (SELECT max(k) AS n FROM b WHERE k < 4) z RIGHT JOIN a ON n = a.k
SELECT a.id FROM a LEFT JOIN (SELECT max(k) AS n FROM b) z ON n > a.id ORDER BY n DESC, a.id
SELECT a.id FROM a LEFT JOIN (SELECT k, v, coalesce(v, 0) AS p FROM b) z ON z.k = a.k ORDER BY coalesce(z.v, 0), p DESC, a.id
SELECT one, count(*) FROM (SELECT 1 AS one, k FROM a) z GROUP BY ROLLUP (one, k) ORDER BY one NULLS FIRST, 2
SELECT k, count(*) FROM (SELECT * FROM a ORDER BY k LIMIT 8) z GROUP BY ROLLUP (k) ORDER BY k NULLS FIRST, 2
SELECT l.id, r.k FROM (SELECT * FROM a ORDER BY id LIMIT 8) l JOIN (SELECT * FROM b ORDER BY k LIMIT 7) r ON l.w = r.w ORDER BY r.k, l.id
SELECT l.k, r.id FROM (SELECT * FROM a ORDER BY k LIMIT 8) l JOIN (SELECT * FROM b ORDER BY id LIMIT 7) r ON l.w = r.w ORDER BY l.k, r.id
SELECT id, max(v) OVER (ORDER BY id DESC) AS m FROM a WHERE id < 8 ORDER BY m, id DESC
SELECT id, min(v) OVER (ORDER BY id DESC) AS m FROM a WHERE id < 8 ORDER BY m DESC NULLS LAST, id DESC
SELECT id, max(v) OVER (PARTITION BY w ORDER BY id DESC) AS m FROM a ORDER BY w, m, id DESC
SELECT id, count(v) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS n FROM a ORDER BY n, id
SELECT id, count(*) OVER (PARTITION BY w) AS n FROM a ORDER BY w, n DESC, id
SELECT id, row_number() OVER (PARTITION BY w ORDER BY id) AS n FROM a ORDER BY n, id
SELECT n, k FROM (SELECT * FROM c ORDER BY k LIMIT 4) z, generate_series(1, z.k) n ORDER BY k, n DESC
SELECT id, CASE WHEN k IS DISTINCT FROM 1 THEN k ELSE 0 END, CASE WHEN (k > 1) IS NOT TRUE THEN k ELSE 0 END, CASE WHEN concat(k) = '' THEN k ELSE 0 END, CASE WHEN k IN (1, v) OR v = 10 THEN k ELSE 0 END, CASE WHEN 10 IN (k, v) THEN k ELSE 0 END, CASE WHEN NOT (k = 1 AND v = 20) THEN k ELSE 0 END FROM a
SELECT id, CASE WHEN 10 IN (k, v) THEN k ELSE 0 END NOT IN (SELECT 1), CASE WHEN (k = 1 AND v = 20) = false THEN k ELSE 0 END NOT IN (SELECT 1) FROM a
(SELECT k FROM a UNION SELECT k FROM c) UNION ALL SELECT k FROM c UNION ALL (SELECT 1 UNION ALL SELECT 1) UNION ALL SELECT 2.5
SELECT * FROM (SELECT k, v FROM a UNION ALL SELECT k, v FROM c) z WHERE k = 1 UNION ALL SELECT 1, 1
(SELECT k FROM a UNION ALL SELECT k FROM c ORDER BY 1 LIMIT 2) UNION ALL SELECT 7
SELECT count(*), round(sum(s)::numeric, 3) FROM (SELECT n, sum(n * 0.1::float8) FILTER (WHERE n % 2 = 0) AS s FROM (SELECT n FROM generate_series(1, 130000) n UNION ALL SELECT id FROM a) z GROUP BY n) z
WITH RECURSIVE z(n, w) AS (SELECT k, w FROM a WHERE id < 3 UNION ALL SELECT n + 1, w FROM z WHERE n < 3) SELECT count(*) FROM z
WITH RECURSIVE z(n, w) AS (SELECT k, w FROM a UNION SELECT b.v, z.w FROM b JOIN z ON b.k = z.n) SELECT w FROM z
WITH RECURSIVE z(n) AS (SELECT k FROM e UNION ALL SELECT n + 1 FROM z WHERE n < 3) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM z WHERE false) SELECT * FROM z
WITH RECURSIVE z(n, m) AS (SELECT 1, 1 UNION ALL SELECT n + 1, 7 FROM z, (VALUES (1), (2)) v WHERE n < 3) SELECT * FROM z ORDER BY m DESC, n DESC
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL (SELECT n + c.id FROM z, c WHERE n < 5 ORDER BY 1 LIMIT 2)) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT DISTINCT n + g FROM z LEFT JOIN generate_series(1, 2) g ON g <= n WHERE n < 4) SELECT * FROM z
WITH RECURSIVE z(n) AS (SELECT 1 UNION ALL SELECT n + (SELECT max(id) FROM (SELECT id FROM c ORDER BY id LIMIT 2) y) FROM z WHERE n < 6 AND NOT EXISTS (SELECT 1 FROM e WHERE e.k = n)) SELECT id FROM a WHERE id IN (SELECT n FROM z)
WITH RECURSIVE z(n, s) AS (SELECT 1, 'a' UNION ALL SELECT n + 1, s || n FROM z WHERE n < 3) SELECT id, (SELECT s FROM z WHERE n = a.k) FROM a
SELECT id, sum(v) OVER (ORDER BY k ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), count(*) OVER (ORDER BY k RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING), min(id) OVER (ORDER BY v DESC RANGE BETWEEN 10 PRECEDING AND 1 PRECEDING), sum(id) OVER (PARTITION BY w ORDER BY k GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING), last_value(k) OVER (ORDER BY k RANGE BETWEEN UNBOUNDED PRECEDING AND 0 PRECEDING) FROM a
SELECT id, min(v) OVER w, max(w) OVER w, count(v) OVER w, avg(v) OVER w, sum(v::float8) OVER w, json_agg(id) OVER w, sum(v) FILTER (WHERE k > 1) OVER w, min(v) FILTER (WHERE k > 1) OVER w FROM a WINDOW w AS (ORDER BY id RANGE BETWEEN 3 FOLLOWING AND 4 FOLLOWING)
SELECT k, min(v) OVER w, count(*) OVER w, sum(v::float8) OVER w, first_value(v) OVER w FROM (VALUES (1, 5), (2, 4), (10, NULL), (11, 3), (30, 2), (31, 9)) z(k, v) WINDOW w AS (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 1 PRECEDING)
SELECT id, bit_or(v) OVER (ORDER BY id), corr(v, id) OVER (ORDER BY id), var_pop(v) OVER (PARTITION BY k), percent_rank() OVER (), cume_dist() OVER (), dense_rank() OVER (), lead(id, 100) OVER (ORDER BY id), nth_value(id, 3) OVER (ORDER BY id ROWS 3 PRECEDING) FROM a
SELECT id, lag(id) OVER (ORDER BY id), lag(id) OVER (ORDER BY id DESC), sum(id) OVER (ORDER BY id DESC ROWS 1 PRECEDING), nth_value(id, 2) OVER (ORDER BY id DESC ROWS 2 PRECEDING), row_number() OVER (ORDER BY id DESC), string_agg(w, '') OVER (ORDER BY id DESC ROWS 2 PRECEDING) FROM a
SELECT json_agg(id ORDER BY id), json_agg(id ORDER BY id DESC), string_agg(w, '' ORDER BY id DESC), json_agg(k ORDER BY k NULLS FIRST), percentile_disc(0.3) WITHIN GROUP (ORDER BY id DESC) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT k, json_agg(id ORDER BY id DESC) FROM a GROUP BY ROLLUP (k)
SELECT stddev(v), variance(v), var_pop(v), corr(v, v), covar_pop(v, v) FROM (VALUES (0.1), (0.1), (0.1)) z(v)
SELECT stddev(b), variance(b) FROM (VALUES (9007199254740993), (9007199254740994), (9007199254740995)) z(b)
SELECT variance(n), stddev_pop(n) FROM (VALUES (1000000000.01), (1000000000.02), (1000000000.04)) z(n)
SELECT stddev(f), var_pop(f), corr(f, 1), avg(f) FROM (VALUES (1::float8), ('NaN')) z(f)
SELECT k, count(DISTINCT v), sum(id), min(v), max(v) FROM a GROUP BY k HAVING count(DISTINCT v) > 0
SELECT max(DISTINCT v), sum(DISTINCT v), sum(id * 1.5), count(DISTINCT v) FROM a
SELECT k FROM a GROUP BY k HAVING NULL
SELECT k AS v, v AS k FROM a GROUP BY k, v ORDER BY v, k
SELECT k + v FROM a GROUP BY v + k
SELECT DISTINCT count(*) FROM a GROUP BY k ORDER BY count(*)
SELECT id, stddev(v) OVER w, var_pop(v * 0.25) OVER w, variance(v / 3.0) OVER w FROM a WINDOW w AS (ORDER BY id ROWS 2 PRECEDING)
SELECT o, stddev(n), var_samp(i), stddev_pop(m) FILTER (WHERE id > 1) FROM t GROUP BY o
SELECT id, json_agg(id) OVER (ORDER BY id DESC), string_agg(w, '') OVER (ORDER BY id DESC ROWS 2 PRECEDING) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT id, first_value(v) OVER w, last_value(v) OVER w, nth_value(v, 2) OVER w, lag(v, 2) OVER w, sum(v) OVER w, min(v) OVER w, count(*) OVER (ORDER BY id DESC RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z WINDOW w AS (ORDER BY id DESC ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING)
SELECT id, nth_value(id, 2) OVER (ORDER BY id DESC), lead(id) OVER (ORDER BY id DESC), first_value(k) OVER (ORDER BY id DESC ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT id, nth_value(id, 3) OVER (ORDER BY id DESC ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING), nth_value(id, 2) OVER (ORDER BY id DESC ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT id, stddev(v::float8) OVER (ORDER BY id DESC), bit_or(v) OVER (ORDER BY id DESC), sum(id) OVER (ORDER BY id DESC GROUPS 1 PRECEDING) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT id, bit_or(v) OVER (ORDER BY id DESC) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT json_agg(id ORDER BY id DESC), to_json(array_agg(DISTINCT id ORDER BY id DESC)) FROM (SELECT * FROM a ORDER BY id LIMIT 8) z
SELECT n, lead(n, 2) OVER (ORDER BY n), count(*) OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING), cume_dist() OVER (ORDER BY n) FROM generate_series(1, 9) n LIMIT 3
SELECT n, lead(n, 2) OVER (ORDER BY n ROWS 1 PRECEDING), lead(lead, 1) OVER (ORDER BY n ROWS CURRENT ROW) FROM (SELECT n, lead(n) OVER (ORDER BY n ROWS CURRENT ROW) FROM generate_series(1, 9) n) z ORDER BY n LIMIT 2
SELECT n, sum(s) OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING) FROM (SELECT n, sum(n) OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING) AS s FROM generate_series(1, 20) n) z ORDER BY n LIMIT 2 OFFSET 1
SELECT id, sum(id) OVER (PARTITION BY w ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING), row_number() OVER (ORDER BY id ROWS CURRENT ROW) FROM a ORDER BY id LIMIT 2
SELECT id, lead(id) OVER (PARTITION BY w ORDER BY id ROWS CURRENT ROW) FROM a ORDER BY w, id LIMIT 2
SELECT string_agg(DISTINCT w, ',' ORDER BY id) FROM a
SELECT o, json_agg(DISTINCT u), json_agg(DISTINCT o ORDER BY o DESC), json_agg(DISTINCT n), json_agg(DISTINCT f ORDER BY f NULLS FIRST), json_agg(DISTINCT d) FILTER (WHERE id > 5), json_agg(DISTINCT tz) FROM t GROUP BY o
SELECT json_agg(DISTINCT k), string_agg(DISTINCT w, ','), sum(DISTINCT v::float8) FROM e
SELECT json_agg(id ORDER BY id), json_agg(v ORDER BY id DESC), json_agg(k ORDER BY v, id), string_agg(w, '' ORDER BY w DESC) FROM a GROUP BY id % 2
(SELECT id FROM a ORDER BY id DESC) LIMIT 2
SELECT "a.k", "x ""y""", count(DISTINCT "alias1"), rank() OVER (PARTITION BY "a.k" ORDER BY "x ""y""") FROM (SELECT k + 1 AS "a.k", w || '' AS "x ""y""", v + 0 AS alias1, k FROM a) "z.z" WHERE "a.k" > 2 AND k > 0 GROUP BY 1, 2 HAVING "a.k" < 6
-- Keys that are carried across casts, or written in a roundabout way.
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k WHERE a.k = 1
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k WHERE b.k IN (2, 9000000000)
SELECT a.id, b.id FROM b LEFT JOIN a ON a.k = b.k WHERE b.k = 4 OR b.k = 1.5 OR b.k = 1.0
SELECT t.id, a.id FROM t LEFT JOIN a ON a.k = t.b WHERE t.b = 9007199254740993
SELECT t.id, z.id FROM t JOIN t z ON t.s = z.n WHERE z.n IN (7, 1.5, 99999.99)
SELECT t.id, z.id FROM t JOIN t z ON t.i = z.m WHERE t.i = 0::float8 OR t.i = 7::float8
SELECT t.id, z.id FROM t JOIN t z ON t.b = z.n WHERE t.b = 7::real
SELECT a.id, (SELECT count(*) FROM b WHERE b.k = a.k) FROM a WHERE a.k IN (1, 5) AND NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.v = a.v)
SELECT t.id, z.f FROM t JOIN (VALUES ('-0'::float8), ('NaN'), (2.5), (NULL)) z (f) ON t.f = z.f
SELECT a.id, z.k FROM a FULL JOIN (VALUES (1), (9)) z (k) ON a.k = z.k
SELECT a.id, z.k FROM (SELECT 3::bigint AS k) z LEFT JOIN a ON a.k = z.k
SELECT id FROM a WHERE k IN (VALUES (1), (NULL), (9000000000))
SELECT id FROM a WHERE k NOT IN (VALUES (1), (2))
SELECT id FROM b WHERE k IN (SELECT 2) OR k = (SELECT 4) OR k = (SELECT NULL::int) OR k = (SELECT 1 WHERE false)
SELECT id FROM b WHERE k IN (SELECT 2)
SELECT (SELECT 5), (SELECT 5), sum((SELECT 5)), max((SELECT 'a')), rank() OVER (ORDER BY (SELECT 1)) FROM a GROUP BY (SELECT 2) ORDER BY (SELECT 3)
SELECT id FROM b WHERE k IS NOT DISTINCT FROM 2 AND v = 1 OR 1.0 IS NOT DISTINCT FROM k
SELECT id FROM b WHERE (k IS NOT DISTINCT FROM 2) IS FALSE
SELECT id FROM b WHERE NOT (k IS NOT DISTINCT FROM -2 OR v IS NOT DISTINCT FROM '10')
SELECT id FROM b WHERE k IS NOT DISTINCT FROM NULL OR k IS NOT DISTINCT FROM nullif(1, 1) + 1
SELECT id FROM t WHERE f IS NOT DISTINCT FROM '-0'
SELECT E'\u00e9\U0001F600\x41\101'
SELECT id, rank() OVER (PARTITION BY (SELECT max(v) FROM b WHERE b.k = a.k) ORDER BY k IN (SELECT k FROM c), id), sum(v) OVER () FROM a
-- Branches whose sorts could each leave out a different column.
SELECT id, k, (SELECT sum(v) FROM c) AS v, w FROM a UNION ALL SELECT id, k, k, w FROM b ORDER BY k DESC, id, v, w
