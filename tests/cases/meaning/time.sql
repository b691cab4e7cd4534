SELECT id, d + 1, 30 + d, d - s, d - DATE '2000-01-01', d - '2024-01-01', d + tm, d + INTERVAL '1 month', d - INTERVAL '1 year 1 hour', d - ts FROM t
SELECT id, ts + INTERVAL '1 month', ts - INTERVAL '1 year', ts + '36 hours', ts + INTERVAL '-1 month 1 day', INTERVAL '1 day' + ts, ts - TIMESTAMP '2024-01-01', ts - '2024-01-01 12:00' FROM t
SELECT id, tz + INTERVAL '1 day', tz + INTERVAL '24 hours', tz - INTERVAL '1 day', tz + INTERVAL '8 months', tz - TIMESTAMPTZ '2024-01-01 00:00+00', tz::text, tz::date, tz::timestamp, tz < ts, tz > d FROM t
SELECT id, tm + INTERVAL '14 hours', tm - INTERVAL '1 day 11 hours', tm - TIME '12:00' FROM t
SELECT TIMESTAMPTZ '2024-03-10 02:30', TIMESTAMPTZ '2024-11-03 01:30', TIMESTAMP '2024-03-10 03:00'::timestamptz, TIMESTAMP '2024-11-03 00:59'::timestamptz, TIMESTAMP '2024-11-03 02:00'::timestamptz, TIMESTAMP '2024-03-09 23:00'::timestamptz, DATE '2024-07-01'::timestamptz
SELECT d + d FROM t
SELECT ts + 1 FROM t
SELECT d * 2 FROM t
SELECT id, tz AT TIME ZONE 'Asia/Kolkata', tz AT TIME ZONE 'UTC', ts AT TIME ZONE 'Europe/Paris', timezone('Australia/Sydney', tz), date_trunc('day', tz, 'Asia/Tokyo') FROM t
SELECT tz AT TIME ZONE 'Mars/Olympus' FROM t
SELECT id, extract(year FROM d), extract(month FROM d), extract(day FROM d), extract(quarter FROM d), extract(week FROM d), extract(dow FROM d), extract(isodow FROM d), extract(doy FROM d), extract(isoyear FROM d), extract(decade FROM d), extract(century FROM d), extract(millennium FROM d), extract(epoch FROM d), extract(year FROM d) / 7 FROM t
SELECT id, extract(hour FROM ts), extract(minute FROM ts), extract(second FROM ts), extract(milliseconds FROM ts), extract(microseconds FROM ts), extract(epoch FROM ts), extract('day' FROM ts), extract(hour FROM tm), extract(epoch FROM tm), date_part('second', ts), date_part('year', d), date_part('epoch', tz) FROM t
SELECT id, extract(hour FROM tz), extract(day FROM tz), extract(epoch FROM tz), extract(timezone FROM tz), extract(timezone_hour FROM tz), extract(timezone_minute FROM tz) FROM t
SELECT extract(year FROM d), extract(century FROM d), extract(decade FROM d), date_trunc('century', d::timestamp), date_trunc('decade', d::timestamp), d + 1 FROM (VALUES (DATE '0001-12-31 BC'), ('0101-01-01 BC'), ('2000-12-31'), ('2001-01-01')) z(d)
SELECT extract(fortnight FROM ts) FROM t
SELECT id, date_trunc('year', ts), date_trunc('quarter', ts), date_trunc('month', ts), date_trunc('week', ts), date_trunc('day', ts), date_trunc('HOUR', ts), date_trunc('minute', ts), date_trunc('second', ts), date_trunc('milliseconds', ts), date_trunc('millennium', ts) FROM t
SELECT id, date_trunc('month', d), date_trunc('day', tz), date_trunc('hour', tz), date_trunc('week', tz), date_trunc('year', tz) FROM t
SELECT id, date_bin('15 minutes', ts, TIMESTAMP '2001-01-01'), date_bin('7 days', tz, '2001-01-01 00:00+00') FROM t WHERE id <> 5
SELECT id, age(ts, TIMESTAMP '2023-03-31 12:00'), age(TIMESTAMP '2024-03-01', ts), age(d, DATE '2000-02-29'), age(tz, '2024-03-09 12:00') FROM t
SELECT make_date(2024, 2, 29), make_time(1, 2, 3.5), make_timestamp(2024, 1, 2, 3, 4, 5.25), make_date(-1, 1, 1), make_interval(1, 2, 3, 4, 5, 6, 7.5), to_timestamp(1700000000.123456), to_timestamp(0), date('2024-01-02'), date(TIMESTAMP '2024-01-02 03:04')
SELECT make_date(2023, 2, 29)
SELECT make_time(25, 0, 0)
SELECT id, to_char(ts, 'YYYY-MM-DD HH24:MI:SS.US'), to_char(ts, 'Dy, DD Mon YY HH12:MI am'), to_char(d, 'FMMonth FMDD, YYYY'), to_char(d, 'DAY month DDD D ID Q W WW IW IYYY'), to_char(tz, 'YYYY-MM-DD"T"HH24:MI:SS.MS'), to_char(d, 'yyyymmdd'), to_char(d, '"Quarter" Q'), to_char(d, ''), to_char(ts, 'FMHH24:FMMI:FMSS') FROM t
SELECT to_date('2024-02-29', 'YYYY-MM-DD'), to_date('5/3/2021', 'DD/MM/YYYY'), to_date('20240131', 'YYYYMMDD'), to_date('05 Dec 2000', 'DD Mon YYYY'), to_date('2024-03', 'YYYY-MM'), to_timestamp('2024-07-01 13:14:15', 'YYYY-MM-DD HH24:MI:SS'), to_date('March 2020', 'Month YYYY')
SELECT to_date('2023-02-29', 'YYYY-MM-DD')
-- Intervals
SELECT INTERVAL '1 year 2 months 3 days 4 hours 5 minutes 6.5 seconds', INTERVAL '1.5 years', INTERVAL '1.5 months', INTERVAL '1.5 weeks', INTERVAL '-1.25 days', INTERVAL '90 min', INTERVAL '1h30m', INTERVAL '@ 2 days ago', INTERVAL '10', INTERVAL '1 decade', INTERVAL '250 ms'
SELECT INTERVAL '1 day 02:03:04.5', INTERVAL '-02:03', INTERVAL '3 04:05:06', INTERVAL '1-2', INTERVAL '-1-2', INTERVAL '-1 day +02:00', INTERVAL '100:00:00', INTERVAL 'P1Y2M3DT4H5M6S', INTERVAL 'PT0.5S', INTERVAL 'P2W', INTERVAL '-1 2:03', '1 mon -1 day'::interval
SELECT INTERVAL '3' MONTH, INTERVAL '90' DAY, INTERVAL '1' YEAR, INTERVAL '1.5' DAY, INTERVAL '1.5' SECOND, INTERVAL '1 day 90 minutes' HOUR, INTERVAL '-5' MINUTE, INTERVAL '14 months' YEAR
SELECT INTERVAL '1 fortnight'
SELECT INTERVAL ''
SELECT INTERVAL '1 day 2 days'
SELECT v, -v, v + v, v - INTERVAL '1 hour', v * 2, 0.5 * v, v * 1.37, v / 3, v / -7, justify_days(v), justify_hours(v), justify_interval(v) FROM (VALUES (INTERVAL '1 month'), ('45 days 30 hours'), ('-1 year 3 days -00:00:01'), ('1 mon -1 hour'), ('0'), (NULL)) z(v)
SELECT v, extract(epoch FROM v), extract(year FROM v), extract(month FROM v), extract(day FROM v), extract(hour FROM v), extract(minute FROM v), extract(second FROM v), date_trunc('hour', v), date_trunc('year', v), date_trunc('day', v) FROM (VALUES (INTERVAL '14 months 40 days 30:45:10.5'), ('-14 months -1 day -01:30:10')) z(v)
SELECT INTERVAL '1 day' / 0
SELECT INTERVAL '1 day' = INTERVAL '24 hours', INTERVAL '1 month' = '30 days', INTERVAL '1 day' < '25 hours', INTERVAL '1 month' > '31 days', INTERVAL '1 day' IN ('24 hours', '1 hour'), INTERVAL '1 day' BETWEEN '23 hours' AND '25 hours', greatest(INTERVAL '1 day', '25 hours'), nullif(INTERVAL '1 day', '24 hours'), INTERVAL '1 day' IS DISTINCT FROM '24 hours'
SELECT v FROM (VALUES (INTERVAL '1 month'), ('31 days'), ('700 hours'), ('-1 day'), (NULL)) z(v) ORDER BY v
SELECT min(v), max(v), sum(v), avg(v), count(DISTINCT v) FROM (VALUES (INTERVAL '1 month'), ('31 days'), ('30 days'), ('700 hours'), (NULL)) z(v)
SELECT o, sum(ts - TIMESTAMP '2024-01-01'), avg(tm - TIME '01:00'), max(d - ts) FROM t GROUP BY o
SELECT id, ts > now() - INTERVAL '1000 years', i * INTERVAL '1 minute', d + i * INTERVAL '1 day', (s || ' days')::interval FROM t
SELECT TIME '24:00' + INTERVAL '0', TIME '24:00' > TIME '23:59', extract(hour FROM TIME '24:00'), TIME '23:59:59.9'::time(0), DATE '2024-01-01' + TIME '24:00'
SELECT INTERVAL '1 day -1 hour ago', INTERVAL '-1 day 1 hour', INTERVAL '-1 1:00', INTERVAL '-1-1 1 day', INTERVAL '0.5 day 0.5 hour', INTERVAL '1.0000005 sec', INTERVAL '.5 h', INTERVAL '1 w 1 d', INTERVAL '2 c', INTERVAL '1 mon 5'
SELECT INTERVAL '1:2', INTERVAL '1:2' MINUTE, INTERVAL '1:2' SECOND, INTERVAL '-0:30', INTERVAL '1 year' MONTH, INTERVAL '-1.5' MONTH, INTERVAL '1.9' YEAR
SELECT to_char(TIMESTAMP '2024-01-05 00:07:09.012', 'HH12 AM pm|Dy DY dy|Month|FMDay|YY|FMYY|FMMS|MM/DD|FMDDD|WW|"xy"'), to_char(DATE '12345-01-01', 'YYYY'), to_char(DATE '0099-01-01', 'YYYY FMYYYY')
SELECT to_date('24-01-02', 'YYYY-MM-DD'), to_date('2024-1-2', 'YYYY-MM-DD'), to_date('01', 'MM'), to_timestamp('2024-01-02T03:04', 'YYYY-MM-DD"T"HH24:MI')
SELECT date_bin('1 hour', TIMESTAMP '1999-12-31 23:00', TIMESTAMP '2001-01-01'), date_trunc('week', DATE '2021-01-03'), extract(week FROM DATE '2021-01-03'), date_part('dow', DATE '2024-01-07'), date_part('ms', TIME '1:2:3.5')
SELECT age(TIMESTAMP '2024-03-31', TIMESTAMP '2024-02-29'), age(TIMESTAMP '2023-03-01', TIMESTAMP '2023-01-31 12:00'), age(TIMESTAMP '2023-01-31', TIMESTAMP '2023-03-01'), age(TIMESTAMPTZ '2024-11-03 06:10+00', TIMESTAMPTZ '2024-11-03 05:50+00')
SELECT TIMESTAMPTZ '1850-01-01 00:00+00'::text, TIMESTAMPTZ '1850-01-01 00:00', to_json(TIMESTAMPTZ '2024-07-01 00:00+00'), concat(TIMESTAMPTZ '2024-07-01 00:00+00'), TIMESTAMPTZ '2500-03-14 12:00+00'::text, TIMESTAMPTZ '2400-11-05 06:30+00'::text
SELECT TIMESTAMP '2024-10-06 02:15' AT TIME ZONE 'Australia/Lord_Howe', TIMESTAMP '2011-12-30 12:00' AT TIME ZONE 'Pacific/Apia', TIMESTAMP '2024-10-27 01:30' AT TIME ZONE 'Europe/Dublin', date_trunc('day', TIMESTAMPTZ '2018-11-04 12:00+00', 'America/Sao_Paulo'), DATE '2024-01-01' AT TIME ZONE 'Asia/Tokyo'
