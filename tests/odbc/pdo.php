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
try {
    rows($pdo, 'SELECT * FROM kinds WHERE id = ?', ['1.5']);
} catch (PDOException $error) {
    $found['fraction'] = $error->errorInfo[0];
}
echo json_encode($found, JSON_THROW_ON_ERROR);
