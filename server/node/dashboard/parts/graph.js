// Draws the nodes: the members in a ring, and beside it those behind links.

import { svg } from "./dom.js";
import { tone } from "./widgets.js";

/** @import { Peer } from "../client/network.js" */
/** @typedef {Peer & { note?: string, isLit?: boolean }} Vertex A lit one lies on a route. */
/** @typedef {Vertex & { x: number, y: number }} Placed */

const [WIDTH, HEIGHT, GAP] = [132, 48, 18];
const MAX_NAME = 12;
/** Among more members, lines between all of them would hide the rest. */
const MAX_MESH = 9;

/**
 * @param {Vertex[]} vertices
 * @param {string} own The node that serves the page.
 * @param {{ isRoute: boolean }} options A route is drawn narrow, with its links downwards.
 */
export function graph(vertices, own, { isRoute }) {
  const members = vertices.filter(({ link }) => !link).sort((a, b) => Number(b.name === own) - Number(a.name === own));
  const ring = inRing(members, isRoute);
  const [origin] = ring;
  const beyond = inLine(
    vertices.filter(({ link }) => link),
    origin,
    isRoute,
  );
  const all = [...ring, ...beyond];
  const mesh =
    ring.length > MAX_MESH
      ? []
      : ring.slice(1).flatMap((from, place) => ring.slice(place + 2).map((to) => edge(from, to, false)));
  const spokes = all.slice(1).map((to) => edge(origin, to, Boolean(to.isLit)));

  const [xs, ys] = [all.map(({ x }) => x), all.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs) - WIDTH / 2 - GAP, Math.min(...ys) - HEIGHT / 2 - GAP];
  const [width, height] = [Math.max(...xs) + WIDTH / 2 + GAP - left, Math.max(...ys) + HEIGHT / 2 + GAP - top];
  const label = all
    .map(({ name, state, note }) => [name, isRoute && state, note].filter(Boolean).join(", "))
    .join("; ");
  return svg(
    "svg",
    {
      class: `graph ${isRoute ? "route" : ""}`,
      viewBox: `${left} ${top} ${width} ${height}`,
      width,
      height,
      role: "img",
      "aria-label": label,
    },
    mesh,
    spokes,
    all.map((vertex) => box(vertex, vertex === origin)),
  );
}

/**
 * The first lies on the side of the links.
 * @param {Vertex[]} members
 * @param {boolean} isUpright
 * @returns {Placed[]}
 */
function inRing(members, isUpright) {
  const radius = members.length === 1 ? 0 : (WIDTH + 2 * GAP) / 2 / Math.sin(Math.PI / members.length);
  const [across, down] = isUpright ? [1, 0.8] : [1.7, 0.95];
  return members.map((member, place) => {
    const angle = (2 * Math.PI * place) / members.length + (isUpright ? Math.PI / 2 : 0);
    return { ...member, x: Math.cos(angle) * radius * across, y: Math.sin(angle) * radius * down };
  });
}

/**
 * @param {Vertex[]} linked
 * @param {Placed} origin
 * @param {boolean} isUpright
 * @returns {Placed[]}
 */
function inLine(linked, { x, y }, isUpright) {
  return linked.map((vertex, place) => {
    const offset = place - (linked.length - 1) / 2;
    return isUpright
      ? { ...vertex, x: x + offset * (WIDTH + GAP), y: y + 2 * HEIGHT }
      : { ...vertex, x: x + 2.2 * WIDTH, y: y + offset * (HEIGHT + GAP) };
  });
}

/**
 * @param {Placed} from
 * @param {Placed} to
 * @param {boolean} isLit
 */
function edge(from, to, isLit) {
  const kinds = [to.link && "link", [from.state, to.state].includes("down") && "broken", isLit && "lit"];
  const line = svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
  const name = to.link && svg("text", { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 + 4 }, shortened(to.link));
  return svg("g", { class: ["edge", ...kinds].filter(Boolean).join(" ") }, line, name);
}

/**
 * @param {Placed} vertex
 * @param {boolean} isOwn
 */
function box({ name, state, note, link, isLit, x, y }, isOwn) {
  const kinds = ["vertex", tone(state), isLit && "lit", isOwn && "own", link && "link"].filter(Boolean).join(" ");
  return svg(
    "g",
    { class: kinds, transform: `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})` },
    svg("title", {}, name),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("circle", { cx: 15, cy: 17, r: 4 }),
    svg("text", { class: "name", x: 26, y: 21 }, shortened(name)),
    svg("text", { class: "note", x: 26, y: 37 }, note),
  );
}

/** @param {string} name */
function shortened(name) {
  const letters = [...name];
  return letters.length > MAX_NAME ? `${letters.slice(0, 4).join("")}…${letters.slice(5 - MAX_NAME).join("")}` : name;
}
