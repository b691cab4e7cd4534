//! Makes statements at random from small grammars, in which `{kind}` stands for any form of that kind.

use keyway_tests::dice::Dice;

/// For each kind, its plain forms and then those that hold other forms. `;` parts the forms.
pub type Grammar = &'static [(&'static str, &'static str, &'static str)];

const EXPRESSIONS: Grammar = &[
    ("any", "{bool};{int};{num};{float};{text};{date};{stamp};{span}", ""),
    ("cmp", "=;<>;<;<=;>;>=", ""),
    ("unit", "year;quarter;month;week;day;hour;minute", ""),
    ("number", "{int};{num};{float}", ""),
    ("exact", "{int};{num}", ""),
    (
        "bool",
        "o;true;false;NULL::boolean;(i > 1)",
        "({bool} AND {bool});({bool} OR {bool});(NOT {bool});({number} {cmp} {number});({exact} {cmp} {exact});\
         ({text} {cmp} {text});({date} {cmp} {stamp});({stamp} {cmp} tz);({span} {cmp} {span});({any} IS NULL);\
         ({bool} IS NOT TRUE);({exact} IS DISTINCT FROM {exact});({exact} IN ({exact}, {exact}, NULL));\
         ({int} NOT IN ({int}, 7, 1));({number} BETWEEN {exact} AND {exact});({text} LIKE '%' || y);({text} ~ 'l+o');\
         (({int}, {text}) {cmp} ({int}, {text}));CASE WHEN {bool} THEN {bool} ELSE {bool} END;({bool} = {bool});\
         coalesce({bool}, {bool});({int} {cmp} '7');({num} {cmp} '1.50');({date} {cmp} '2024-01-31')",
    ),
    (
        "int",
        "id;s;i;b;0;1;2;7;(-3);100;5000000000;NULL::int",
        "({int} + {int});({int} - {int});({int} * {int});({int} / nullif({int}, 0));({int} % 5);(-{int});abs({int});\
         length({text});strpos({text}, {text});({date} - {date});{num}::bigint;{bool}::int;coalesce({int}, {int});\
         greatest({int}, {int});CASE {int} WHEN {int} THEN {int} WHEN 7 THEN {int} END;nullif({int}, {int});\
         {int}::bigint",
    ),
    (
        "num",
        "n;m;0.5;7.0;(-2.25);0.001;1e2;NULL::numeric",
        "({num} + {exact});({exact} - {num});({num} * n);({exact} * 0.25);round({num} / 7, 3);({num} % 3);(-{num});\
         round({num}, 1);trunc({num});ceil({num});floor({num});abs({num});sign({num});{exact}::numeric(30,3);\
         extract({unit} FROM {stamp});extract(epoch FROM {span});least({num}, {exact});coalesce({num}, {exact});\
         CASE WHEN {bool} THEN {num} ELSE {int} END",
    ),
    (
        "float",
        "f;r::float8;0.5::float8;(-0::float8);'NaN'::float8;'Infinity'::float8",
        "({float} + {number});({number} - {float});({float} * {exact});({float} / 3);(-{float});abs({float});\
         round({float});\
         floor({float});{exact}::float8;sqrt(abs({float}));greatest({float}, {number});coalesce({float}, {exact});\
         nullif({float}, {number});date_part('second', {stamp})",
    ),
    (
        "text",
        "x;y;'abc'::text;''::text;'l'::text;NULL::text",
        "({text} || {text});({text} || {int});upper({text});substr({text}, s, 3);left({text}, id - 4);right({text}, 2);\
         replace({text}, {text}, '-');btrim({text}, {text});lpad({text}, id, {text});split_part({text}, {text}, 2);\
         concat({text}, {bool}, {int});{text}::varchar(4);{date}::text;{stamp}::text;{span}::text;{float}::text;\
         ({stamp}::timestamptz)::text;coalesce({text}, {text});nullif({text}, {text});least({text}, {text});\
         reverse({text})",
    ),
    (
        "date",
        "d;DATE '2024-01-31';DATE '2023-03-31';NULL::date",
        "({date} + s);({date} - 45);{stamp}::date;tz::date;greatest({date}, {date});CASE WHEN {bool} THEN {date} END",
    ),
    (
        "stamp",
        "ts;tz::timestamp;TIMESTAMP '2024-03-10 02:30';TIMESTAMP '2024-11-03 01:30:00.25'",
        "({stamp} + {span});({stamp} - {span});({date} + {span});({date} + tm);date_trunc('{unit}', {stamp});\
         (({stamp}::timestamptz + {span}) AT TIME ZONE 'UTC');date_trunc('{unit}', {stamp}::timestamptz)::timestamp;\
         (tz AT TIME ZONE 'Europe/London');coalesce({stamp}, {date})",
    ),
    (
        "span",
        "INTERVAL '1 month';INTERVAL '1 day';INTERVAL '24 hours';INTERVAL '-1 year 3 days 01:02:03.5';tm::interval",
        "({span} + {span});({span} - {span});(-{span});({span} * id);({span} * 0.3);({span} / 7);({stamp} - {stamp});\
         age({stamp}, {stamp});justify_interval({span});justify_hours({span});justify_days({span});\
         date_trunc('hour', {span});CASE WHEN {bool} THEN {span} ELSE {span} END",
    ),
];

/// Every query and source has the columns `id, k, v, w`. In a `SELECT` the sources are `l` and `r`, and `{own}` and
/// `{outer}` are a source of its own and of a query around it.
const QUERIES: Grammar = &[
    ("table", "a;b;c;a;b;e", ""),
    ("cmp", "=;=;=;<>;<;>=", ""),
    ("join", "JOIN;LEFT JOIN;LEFT JOIN;RIGHT JOIN", ""),
    ("set", "UNION;UNION ALL;INTERSECT;INTERSECT ALL;EXCEPT;EXCEPT ALL", ""),
    ("column", "k;k;v;id", ""),
    ("digit", "0;1;2;3;10", ""),
    ("direction", "ASC;DESC;NULLS FIRST;DESC NULLS LAST", ""),
    (
        "aggregate",
        "count(*);count({own}.v);min({own}.{column});max({own}.{column});sum({own}.v)::int;count(DISTINCT {own}.k)",
        "",
    ),
    (
        "frame",
        " ;RANGE BETWEEN 1 PRECEDING AND CURRENT ROW;GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING;\
         RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING;RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
        "",
    ),
    (
        "counted",
        "row_number();lag({l}.v);lead({l}.k, 2);first_value({l}.v);last_value({l}.k);nth_value({l}.v, 2);sum({l}.v);\
         min({l}.v);max({l}.k);count({l}.v);ntile(3)",
        "",
    ),
    (
        "rows",
        " ;ROWS 1 PRECEDING;ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING;ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
        "",
    ),
    (
        "total",
        "{l}.id, {l}.k, {l}.v, {l}.w;{l}.id DESC, {l}.k DESC, {l}.v DESC, {l}.w DESC;{l}.k, {l}.v, {l}.w, {l}.id",
        "",
    ),
    ("partition", " ; ;PARTITION BY {l}.k;PARTITION BY {l}.w", ""),
    ("source", "{table}", "{table};({query});({query})"),
    (
        "value",
        "{own}.{column};{own}.{column};{own}.{column};{outer}.{column};{digit};NULL::int",
        "{own}.{column};({value} + {value});coalesce({value}, {value});CASE WHEN {test} THEN {value} END;({scalar})",
    ),
    (
        "test",
        "{own}.{column} {cmp} {outer}.{column};{own}.k = {outer}.k;{own}.{column} {cmp} {digit};{own}.{column} IS NULL;\
         {own}.k IN (1, 3);{own}.w = 'x';{own}.k = 1;{own}.w = {outer}.w",
        "({test} AND {test});({test} AND {test});({test} OR {test});NOT ({test});{value} {cmp} {value};\
         ({test}) IS NOT TRUE;\
         ({value} IS NOT DISTINCT FROM {value});EXISTS ({query});NOT EXISTS ({query});{value} IN ({list});\
         {value} NOT IN ({list});{value} {cmp} ALL ({list});{value} {cmp} ANY ({list});\
         ({value}, {own}.w) NOT IN (SELECT k, w FROM ({query}) z)",
    ),
    (
        "on",
        "{l}.k = {r}.k;{l}.k = {r}.k;{l}.{column} {cmp} {r}.{column};{l}.k = {r}.k AND {own}.v > {digit};\
         {l}.k = {r}.k AND {outer}.v = {r}.v",
        "",
    ),
    ("list", "[SELECT {value} FROM {>source} {l} WHERE {test}]", "SELECT {column} FROM ({query}) z"),
    (
        "scalar",
        "[SELECT {aggregate} FROM {>source} {l} WHERE {test}];\
         [SELECT {aggregate} FROM {>source} {l} WHERE {test} HAVING count(*) < 3];\
         [SELECT {value} FROM {>source} {l} WHERE {test} ORDER BY 1 {direction} LIMIT 1];\
         [SELECT {l}.v FROM c {l} WHERE {l}.id = {outer}.k]",
        "",
    ),
    ("items", "{own}.id AS id, {own}.k AS k, {value} AS v, {own}.w AS w", ""),
    (
        "query",
        "[SELECT * FROM {>source} {l} WHERE {test}];[SELECT {items} FROM {>source} {l} WHERE {test}]",
        "[SELECT {items} FROM {>source} {l} WHERE {test}];[SELECT DISTINCT 1 AS id, {l}.k, {value} AS v, {l}.w FROM \
         {>source} {l}];\
         [[SELECT {items} FROM {>source} {l} {join} {>source} {r} ON {on}]];\
         [[SELECT {items} FROM {>source} {l} {join} {>source} {r} ON {on} WHERE {test}]];\
         [[SELECT {items} FROM {>source} {l}, {>source} {r} WHERE {on} AND {test}]];\
         [[SELECT {own}.id, k, {own}.v, {own}.w FROM {table} {l} {join} {table} {r} USING (k) WHERE k {cmp} {digit}]];\
         [SELECT {l}.id, {l}.k, z.v, z.w FROM {>source} {l} LEFT JOIN LATERAL ({query}) z ON z.v {cmp} {l}.v];\
         [SELECT {aggregate} AS id, {l}.k, {aggregate} AS v, min({l}.w) AS w FROM {>source} {l} WHERE {test} GROUP BY \
         {l}.k];\
         [SELECT 1 AS id, {l}.k, {aggregate} AS v, {l}.w FROM {>source} {l} GROUP BY {l}.k, {l}.w HAVING {aggregate} \
         {cmp} {digit}];\
         [SELECT {aggregate} AS id, {aggregate} AS k, {aggregate} AS v, max({l}.w) AS w FROM {>source} {l} WHERE \
         {test}];\
         [SELECT rank() OVER (ORDER BY {l}.v {direction}) AS id, {l}.k, (sum({l}.v) OVER (PARTITION BY {l}.w ORDER BY \
         {l}.k {direction} {frame}))::int AS v, {l}.w \
         FROM {>source} {l} WHERE {test}];\
         SELECT * FROM ({query}) z ORDER BY k {direction}, v, w, id LIMIT {digit} OFFSET {digit};\
         SELECT * FROM ({query}) z ORDER BY v {direction}, k, w, id LIMIT 3;\
         SELECT * FROM ({query}) z ORDER BY id, k, v, w LIMIT {digit};\
         [SELECT {l}.id, {l}.k, ({counted} OVER ({partition} ORDER BY {total} {rows}))::int AS v, {l}.w FROM \
         {>source} {l}];\
         [SELECT {l}.id, {l}.k, ({counted} OVER ({partition} ORDER BY {total} {rows}))::int AS v, {l}.w FROM \
         ({>query}) {l}];\
         SELECT DISTINCT ON (k) * FROM ({query}) z ORDER BY k, v {direction}, w, id;\
         ({query}) {set} ({query});\
         WITH y AS ({query}) SELECT p.id, p.k, q.v, q.w FROM y p {join} y q ON p.k = q.v",
    ),
    (
        "statement",
        "{query};{query};SELECT * FROM ({query}) z ORDER BY {column} {direction}, {column} {direction}, v, w, k, id;\
         SELECT * FROM ({query}) z ORDER BY v {direction}, k {direction}, w, id;\
         [[SELECT {items} FROM {>source} {l} FULL JOIN {>source} {r} ON {l}.k = {r}.k WHERE {test}]];\
         [SELECT * FROM (SELECT k, w, {aggregate} AS v, 1 AS id FROM {>source} {l} GROUP BY CUBE (k, w)) {l} WHERE \
         {test}]",
        "",
    ),
    // The large table is read once at most for each row of a small one.
    ("small", "a;b;c", ""),
    (
        "large",
        "SELECT * FROM e WHERE v {cmp} {digit};SELECT * FROM e WHERE id % 7 = 1",
        "SELECT e.* FROM ({large}) e {join} {small} s ON s.{column} = e.v;({large}) {set} ({large});\
         SELECT * FROM ({large}) z WHERE k IN (SELECT id FROM ({large}) y);\
         SELECT DISTINCT v AS id, v AS k, v, w FROM ({large}) z;\
         SELECT * FROM ({large}) z WHERE NOT EXISTS (SELECT 1 FROM {small} s WHERE s.v {cmp} z.v);\
         SELECT * FROM ({large}) z WHERE v NOT IN (SELECT {column} FROM {small} s WHERE s.w = z.w);\
         [SELECT {aggregate} AS id, k, {aggregate} AS v, w FROM ({large}) {l} GROUP BY k, w];\
         SELECT rank() OVER (PARTITION BY v ORDER BY k {direction}) AS id, k, v, w FROM ({large}) z;\
         SELECT * FROM ({large}) z ORDER BY v {direction}, k, id, w LIMIT 9000 OFFSET {digit};\
         SELECT id, k, (SELECT count(*) FROM e WHERE e.v {cmp} s.v) AS v, w FROM {small} s",
    ),
    (
        "summary",
        "SELECT w, count(*), sum(id), avg(v), count(DISTINCT k), max(k) FROM ({large}) z GROUP BY w;\
         SELECT * FROM ({large}) z ORDER BY k {direction}, id, v, w LIMIT 20;\
         SELECT k, max(id) FROM ({large}) z GROUP BY k ORDER BY 2 {direction}, 1 LIMIT 5;\
         SELECT min(v) FROM ({large}) z GROUP BY k ORDER BY 1 {direction} LIMIT 5;\
         SELECT DISTINCT v FROM ({large}) z ORDER BY 1 {direction} LIMIT 3",
        "",
    ),
];

pub struct Generator {
    dice: Dice,
    grammar: Grammar,
    /// The aliases of each `SELECT` that is open, the innermost last.
    scopes: Vec<Vec<String>>,
    aliases: usize,
}

impl Generator {
    pub fn new() -> Self {
        Generator { dice: Dice::new(), grammar: QUERIES, scopes: Vec::new(), aliases: 0 }
    }

    pub fn expression(&mut self) -> String {
        let shape =
            if self.dice.below(3) == 0 { "SELECT id FROM t WHERE {bool}" } else { "SELECT id, {any} AS value FROM t" };
        self.statement(EXPRESSIONS, shape, 3)
    }

    pub fn query(&mut self) -> String {
        self.statement(QUERIES, "{statement}", 3)
    }

    pub fn large_query(&mut self) -> String {
        self.statement(QUERIES, "{summary}", 2)
    }

    pub fn statement(&mut self, grammar: Grammar, shape: &str, depth: usize) -> String {
        (self.grammar, self.aliases) = (grammar, 0);
        self.expand(shape, depth)
    }

    /// Each `[` around a form opens a `SELECT` with one more source.
    fn expand(&mut self, form: &str, depth: usize) -> String {
        let sources = form.len() - form.trim_start_matches('[').len();
        if sources > 0 {
            self.aliases += sources;
            self.scopes.push((self.aliases - sources..self.aliases).map(|number| format!("t{number}")).collect());
            let select = self.expand(&form[sources..form.len() - sources], depth);
            self.scopes.pop();
            return select;
        }
        let mut pieces = form.split(['{', '}']);
        let mut text = String::from(pieces.next().unwrap());
        while let Some((kind, after)) = pieces.next().zip(pieces.next()) {
            text += &(self.kind(kind, depth) + after);
        }
        text
    }

    fn kind(&mut self, kind: &str, depth: usize) -> String {
        // A source cannot see the `SELECT` that it is in.
        if let Some(kind) = kind.strip_prefix('>') {
            let own = self.scopes.pop().unwrap();
            let source = self.kind(kind, depth);
            self.scopes.push(own);
            return source;
        }
        let Some((_, plain, nesting)) = self.grammar.iter().find(|rule| rule.0 == kind) else {
            let levels =
                if kind == "outer" && self.scopes.len() > 1 { 1 + self.dice.below(self.scopes.len() - 1) } else { 0 };
            let scope = self.scopes[self.scopes.len() - 1 - levels].clone();
            let side = ["l", "r"].iter().position(|side| *side == kind).unwrap_or_else(|| self.dice.below(scope.len()));
            return scope[side].clone();
        };
        let nests = !nesting.is_empty() && depth > 0 && self.dice.below(5) > 0;
        let forms: Vec<_> = if nests { nesting } else { plain }.split(';').collect();
        let form = forms[self.dice.below(forms.len())];
        self.expand(form, depth - usize::from(nests))
    }
}
