SELECT * FROM a TABLESAMPLE BERNOULLI (50)
SELECT * FROM a FOR UPDATE
SELECT a FROM a
SELECT (k, v) FROM a
SELECT 'a'::char(3)
SELECT 1::numeric(50, 2)
SELECT '{}'::jsonb
SELECT w COLLATE "en-x-icu" FROM a
SELECT ARRAY[1] || ARRAY[2]
SELECT (ARRAY[1, 2])[1]
SELECT k = ANY ('{1,2}') FROM a
SELECT ~k + 1 FROM a
SELECT 'aa' ~ '(a)\1'
SELECT 'ab' ~ 'a(?=b)'
SELECT regexp_replace('ab', 'a|ab', '')
SELECT substring('aab' FROM 'a+?')
SELECT tz AT TIME ZONE 'CET' FROM t
SELECT tz AT TIME ZONE '+05:30' FROM t
SELECT to_char(d, 'DDth') FROM t
SELECT ts - TIMESTAMP '2024-01-01', count(*) FROM t GROUP BY 1
SELECT (SELECT sum(a.v)) FROM a
SELECT id FROM a LIMIT (SELECT 1)
SELECT lag(v, k) OVER (ORDER BY id) FROM a
SELECT string_agg(w, w) FROM a
SELECT regexp_replace('abcd', '(a|ab)(c|bcd)(d*)', '\1')
SELECT regexp_replace('aaa', '(a*)+', '\1')
SELECT stddev(v::float8) OVER (ORDER BY id ROWS 1 PRECEDING) FROM a
SELECT (SELECT count(*) FROM b FULL JOIN c ON b.k = c.k AND b.v = a.v) FROM a
SELECT * FROM a LEFT JOIN b ON EXISTS (SELECT 1 FROM c WHERE c.k = a.k AND c.v = b.v)
WITH z AS (SELECT random() AS r) SELECT l.r = r.r FROM z l, z r
WITH RECURSIVE y AS (SELECT * FROM a), a AS (SELECT 1) SELECT * FROM y
SELECT make_interval(days => 1)
SELECT extract(year FROM tm) FROM t
SELECT k FROM a UNION SELECT k FROM b ORDER BY k + 1
SELECT sum(v) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING) FROM a
SELECT (1, 2) = (SELECT 1, 2)
SELECT k > 1 AND (v > 1 OR w = 'x'), (k > 1 AND v > 1) OR w = 'x', count(*) FROM a GROUP BY 1, 2
SELECT count(*) OVER (PARTITION BY k > 1 AND (v > 1 OR w = 'x')), count(*) OVER (PARTITION BY (k > 1 AND v > 1) OR w = 'x') FROM a
(SELECT id FROM a ORDER BY id LIMIT 3) OFFSET 1
(SELECT id FROM a LIMIT 3) ORDER BY id
SELECT E'\xc3\xa9'
SELECT 'é', e'it\'s \ud83d\ude00'
SELECT E'\303\251'
