// As much of SQL's spelling as the editor needs. The node alone decides what a statement means.

const KEYWORDS = new Set(
  `all alter analyze and any array as asc begin between by call case cast check column commit constraint create cross
  current_date current_time current_timestamp current_user default delete desc distinct drop else end except exists explain
  false fetch for from full grant group having ilike in inner insert intersect interval into is join lateral left like
  limit localtime localtimestamp natural not null offset on only or order outer over partition returning revoke right
  rollback route select set some table then to top true union update user using values view when where window
  with`.split(/\s+/),
);

const QUERIES = ["select", "with", "values", "table", "("];
const SESSION_STATEMENTS = ["begin", "start", "commit", "end", "rollback", "abort", "set", "reset", "use"];

const TOKEN =
  /(?<comment>--[^\n]*|\/\*[\s\S]*?(?:\*\/|$))|(?<text>'[^']*'?)|"[^"]*"?|(?<number>\d[\d.]*)|[\p{L}_][\p{L}\d_$]*|\s+|./gsu;

/** @typedef {{ text: string, end: number, kind?: "comment" | "text" | "number" | "keyword" }} Token */

/**
 * @param {string} sql
 * @returns {Generator<Token>}
 */
export function* tokens(sql) {
  for (const { 0: text, index, groups } of sql.matchAll(TOKEN)) {
    const named = /** @type {const} */ (["comment", "text", "number"]).find((kind) => groups?.[kind]);
    yield { text, end: index + text.length, kind: KEYWORDS.has(text.toLowerCase()) ? "keyword" : named };
  }
}

/** @param {string} name */
export function quoted(name) {
  return /^[a-z_]\w*$/i.test(name) && !KEYWORDS.has(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;
}

/**
 * The statement that gives a query's route, or null if it is not a query. A prefix stays in front.
 * @param {string} sql
 */
export function routeOf(sql) {
  const { verb, at } = opening(sql);
  return QUERIES.includes(verb) ? `${sql.slice(0, at)} EXPLAIN ROUTE ${sql.slice(at)}` : null;
}

/** @param {string} sql */
export const needsSession = (sql) => SESSION_STATEMENTS.includes(opening(sql).verb);

/**
 * The first word after the prefix, and where the prefix ends.
 * @param {string} sql
 */
function opening(sql) {
  const all = [...tokens(sql)].filter(({ text, kind }) => kind !== "comment" && text.trim() !== "");
  const body = all[1]?.text === "=" ? all.findIndex(({ text }) => text === ";") + 1 : 0;
  return { verb: all[body]?.text.toLowerCase() ?? "", at: all[body - 1]?.end ?? 0 };
}

/**
 * Where an error's position lies in the text. The node counts code points, from 1.
 * @param {string} sql
 * @param {{ line: number, column: number }} position
 */
export function offsetOf(sql, { line, column }) {
  const lines = sql.split("\n", line);
  const before = [...(lines.pop() ?? "")].slice(0, column - 1).join("");
  return [...lines, before].join("\n").length;
}
