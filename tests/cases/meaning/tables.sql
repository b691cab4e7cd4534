-- A column of each type, with ordinary and awkward values.
CREATE TABLE t (id integer, s smallint, i integer, b bigint, n numeric(10,2), m numeric(20,6), r real, f double precision,
    x varchar, y varchar, o boolean, d date, tm time, ts timestamp, tz timestamptz, u uuid);
INSERT INTO t VALUES
    (1, 1, 1, 1, 1.50, 0.000001, 1.5, 2.5, 'abc', 'b', true, '2024-01-31', '10:20:30', '2024-01-31 10:20:30.5', '2024-03-10 07:30:00+00', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    (2, -2, -7, -9000000000, -2.50, 12345.678901, -0.25, -1.5, 'Hello World', 'o', false, '2024-02-29', '00:00:00', '2024-02-29 23:59:59.999999', '2024-11-03 05:30:00+00', '00000000-0000-0000-0000-000000000001'),
    (3, 0, 0, 0, 0.00, 0, 0, 0, '', '', true, '1999-12-31', '23:59:59', '1999-12-31 00:00:00', '2024-11-03 06:30:00+00', NULL),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (5, 300, 100000, 9007199254740993, 99999.99, -98765432109.5, 1e10, 1e100, 'a%b_c\d', '%', false, '1500-03-01', '12:00:00.25', '1500-03-01 12:00:00', '1969-12-31 23:59:59+00', 'ffffffff-ffff-ffff-ffff-ffffffffffff'),
    (6, 7, 7, 7, 7.00, 7.5, 0.1, 0.1, '  pad  ', ' ', NULL, '9999-12-31', '06:07:08', '2262-06-01 01:02:03', '2150-07-01 12:00:00+00', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    (7, 3, 2, NULL, 0.05, NULL, 3, NULL, '12', '1', true, '2021-01-03', NULL, '2021-01-03 04:05:06', NULL, NULL),
    (8, NULL, 7, 2, NULL, 0.333333, NULL, 3.5, '日本🍁語', '🍁', false, NULL, '10:20:30', NULL, '2024-06-30 22:00:00+00', NULL);

-- Small tables with NULLs and duplicates, for joins and subqueries.
CREATE TABLE a (id integer, k integer, v integer, w varchar);
INSERT INTO a VALUES (1, 1, 10, 'x'), (2, 1, 20, 'y'), (3, 2, NULL, 'x'), (4, NULL, 10, NULL), (5, 3, 0, 'z'), (6, 3, 0, 'z'),
    (7, NULL, NULL, 'y'), (8, 5, 2, 'x');
CREATE TABLE b (id integer, k bigint, v integer, w varchar);
INSERT INTO b VALUES (1, 1, 10, 'x'), (2, 2, 1, NULL), (3, 2, 2, 'y'), (4, NULL, 20, 'y'), (5, 4, NULL, 'q'), (6, 1, 10, 'x'), (7, 3, 3, 'z');
CREATE TABLE c (id integer, k integer, v integer, w varchar);
INSERT INTO c VALUES (1, 1, 1, 'x'), (2, 3, 10, 'y'), (3, 3, 0, 'z'), (4, 6, 2, 'x');
CREATE TABLE e (id integer, k integer, v integer, w varchar);
