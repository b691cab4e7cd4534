<?php
// Reads through PDO_ODBC, and prints what it found as JSON.

$pdo = new PDO('odbc:sample', options: [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION]);

function rows(PDO $pdo, string $sql, array $parameters): array
{
    $statement = $pdo->prepare($sql);
    $statement->execute($parameters);
    return $statement->fetchAll(PDO::FETCH_NUM);
}

$found = [];
$found['typed'] = rows(
    $pdo,
    'SELECT label, amount, day, yes FROM kinds WHERE id = ? AND amount < ? AND day = ? AND code = ? LIMIT ?',
    [2, '100000.5', '2024-02-29', 'b', 5],
);
$found['null'] = rows($pdo, 'SELECT id, label FROM kinds WHERE code IS NOT DISTINCT FROM :code', ['code' => null]);
$long = str_repeat('é😀x', 20000);
$found['long'] = rows($pdo, 'SELECT ?', [$long]) === [[$long]];
$pdo->beginTransaction();
$found['in transaction'] = $pdo->query('SELECT count(*) FROM world.city')->fetchColumn();
$pdo->commit();
$conditions = [
    'amount > ?' => 59.999,
    'amount < ?' => '1e30',
    'amount * ? = 64.5' => '1.075',
    'id > ?' => 1.5,
    'id = ?' => 1.5,
    'CAST(id AS SMALLINT) < ?' => 40000,
    'id < ?' => '99999999999999999999',
    "substr('abc', ?) = 'bc'" => 2,
    "day + CAST(? AS INT) = '2024-03-01'" => 1,
    'at = ?' => '2024-03-10 02:30:00.000001+02',
    'CAST(at AS TIMESTAMPTZ) = ?' => '2024-03-10 04:30:00.000001+02',
];
foreach ($conditions as $condition => $value) {
    $ids = array_column(rows($pdo, "SELECT id FROM kinds WHERE $condition ORDER BY id", [$value]), 0);
    $found['as literals'][] = implode($ids);
}
try {
    rows($pdo, 'SELECT * FROM kinds WHERE id = ?', ['one']);
} catch (PDOException $error) {
    $found['no number'] = $error->errorInfo[0];
}
echo json_encode($found, JSON_THROW_ON_ERROR);
