// The heat map of nodes, and one node.

import { h, printable } from "./dom.js";
import { eventList, STORY } from "./events.js";
import { amount, amounts, count, counted, duration, label, of, percent, resourceNames, share } from "./format.js";
import {
  askLink,
  badge,
  card,
  empty,
  facts,
  filter,
  legend,
  link,
  meter,
  more,
  pager,
  resourceChoices,
  table,
} from "./parts.js";
import { to } from "./place.js";

const TILES_UP_TO = 240;
const GROUPS = 12;
const ROWS = 100;

const use = (node, resource) =>
  share(node.allocated, node.capacity, resource) + share(node.occupied, node.capacity, resource);
const stateOf = (node) => (!node.schedulable ? "Drained" : node.reservedFor.length ? "Reserved" : "Open");

let mapped = new Map();

/** Worked out only when pointed at, since a map has thousands of cells. */
export function nodeTip(id) {
  const node = mapped.get(id);
  const lines = [
    id,
    resourceNames(node.capacity)
      .map((name) => `${label(name)} ${percent(use(node, name))}`)
      .join(" · "),
    `${counted(node.allocations, "allocation")}${node.schedulable ? "" : ", drained"}`,
    ...node.reservedFor.map((key) => `Reserved for ${key}`),
    ...node.foreign.slice(0, 8).map((pod) => `Foreign: ${pod.name}`),
  ];
  return lines.map(printable).join("\n");
}

function cell(node, resource, tiles, first) {
  const offered = of(node.capacity, resource) > 0;
  const heat = Math.min(1, use(node, resource));
  const foreign = share(node.occupied, node.capacity, resource);
  return h(
    `a.cell.${stateOf(node).toLowerCase()}.${offered ? "" : "without"}.${foreign > (tiles ? 0 : 0.05) ? "shared" : ""}`,
    {
      href: to("nodes", node.nodeID),
      style: `--heat:${percent(heat)};--foreign:${percent(foreign)}`,
      tabindex: first ? 0 : -1,
      "data-node": node.nodeID,
      "aria-label": !tiles && `${node.nodeID}, ${percent(heat)}, ${stateOf(node)}`,
    },
    tiles && [
      h("span", node.nodeID),
      h("div", h("strong", offered ? percent(heat) : "–"), h("small", `${count(node.allocations)} placed`)),
      node.foreign
        .slice(0, 2)
        .map((pod, index) =>
          h("small", pod.name, index === 1 && node.foreign.length > 2 && ` +${node.foreign.length - 2}`),
        ),
    ],
  );
}

/** Nodes of one size stand together. */
export function heatMap(nodes, resource, tiles) {
  if (!nodes.length) return empty("No nodes", "They appear as soon as a shim registers them.");
  mapped = new Map(nodes.map((node) => [node.nodeID, node]));
  const named = new Map();
  const sizeOf = ({ capacity }) => {
    const exact = JSON.stringify(capacity);
    return named.get(exact) ?? named.set(exact, amounts(capacity)).get(exact);
  };
  const groups = [...Map.groupBy(nodes, sizeOf)].sort((a, b) => b[1].length - a[1].length);
  if (groups.length > GROUPS) groups.push(["other sizes", groups.splice(GROUPS - 1).flatMap(([, members]) => members)]);
  const size = tiles ? "tiles" : nodes.length > 1000 ? "tiny" : nodes.length > TILES_UP_TO ? "small" : "";
  const group = ([capacity, members]) => [
    h("h3", h("strong", counted(members.length, "node")), capacity),
    h(
      `div.cells.${size}`,
      members.map((node, index) => cell(node, resource, tiles, index === 0)),
    ),
  ];
  return [
    h("div.heat", groups.map(group)),
    legend([
      [`${label(resource)}, 0 to 100%`, "ramp"],
      ["reserved", "reserved"],
      ["drained", "drained"],
      ["foreign share", "foreign"],
    ]),
  ];
}

function foreignPods(nodes) {
  const pods = nodes.flatMap((node) => node.foreign.map((pod) => ({ ...pod, nodeID: node.nodeID })));
  if (!pods.length) return null;
  const columns = [
    ["Pod", (pod) => pod.name],
    ["Node", (pod) => link("nodes", pod.nodeID)],
    ["Holds", (pod) => amounts(pod.resource)],
  ];
  const note = pods.length > ROWS ? `The first ${ROWS} of ${count(pods.length)}` : "Placed by other schedulers";
  return card("Foreign pods", note, table(columns, pods.slice(0, ROWS)));
}

export const nodes = {
  load: async ({ getAll }) => ({ nodes: await getAll("nodes") }),
  render(page) {
    const wanted = (page.query.search ?? "").toLowerCase();
    const named = (name) => name.toLowerCase().includes(wanted);
    const shown = page.nodes.filter((node) => named(node.nodeID) || node.foreign.some((pod) => named(pod.name)));
    const controls = [filter("search", "Node or foreign pod", page.query), resourceChoices(page)];
    const map =
      shown.length || !wanted ? heatMap(shown, page.resource, shown.length <= TILES_UP_TO) : empty("No node matches");
    return [card(counted(shown.length, "node"), controls, map), foreignPods(shown)];
  },
};

export function askTable(asks, page, owner) {
  const state = (ask) => {
    if (ask.releasing) return badge(ask.releasing === "PREEMPTED_BY_SCHEDULER" ? "Preempted" : "Releasing");
    return ask.nodeID === null ? badge("waiting") : badge(ask.placeholder ? "Placeholder" : "running");
  };
  const columns = [
    ["Ask", (ask) => askLink(ask.allocationKey, ask.name || ask.allocationKey)],
    owner,
    ["State", state],
    ["For", (ask) => duration(page.now - (ask.placedAt ?? ask.createdAt)), "num"],
    ["Priority", (ask) => ask.priority, "num"],
    ["Size", (ask) => amounts(ask.resource)],
  ];
  return [table(columns, asks.items), pager(asks, page.offset, ROWS)];
}

export const node = {
  load: async ({ get, id, offset }) => {
    const [detail, asks, story] = await Promise.all([
      get(`nodes/${encodeURIComponent(id)}`),
      get("asks", { node: id, offset, limit: ROWS }),
      get("events", { node: id, ...STORY }),
    ]);
    return { detail, asks, story };
  },
  render(page) {
    const { node, attributes, taints } = page.detail;
    const gauge = (name) => {
      const held = (of(node.allocated, name) ?? 0) + (of(node.occupied, name) ?? 0);
      return h(
        "section.card.figure",
        h("h2", label(name)),
        h("strong", percent(use(node, name))),
        h("span", `${amount(name, held)} of ${amount(name, node.capacity[name])}`),
        meter(use(node, name)),
      );
    };
    const chips = (texts) =>
      texts.length > 0 &&
      h(
        "div.chips",
        texts.map((text) => h("code", text)),
      );
    const about = facts([
      ["Reserved for", node.reservedFor.length > 0 && node.reservedFor.map((key) => [askLink(key), " "])],
      ["Taints", chips(taints.map((taint) => `${taint.key}${taint.value && `=${taint.value}`}:${taint.effect}`))],
      ["Labels", chips(Object.entries(attributes).map((pair) => pair.join("="))) || "none"],
    ]);
    const owner = ["Application", (ask) => link("applications", ask.applicationID)];
    return [
      h("div.figures", resourceNames(node.capacity).map(gauge)),
      card("Node", badge(stateOf(node)), about),
      card(
        "Allocations",
        count(node.allocations),
        node.allocations ? askTable(page.asks, page, owner) : empty("Nothing runs here"),
      ),
      foreignPods([node]),
      card("Story", more("events", "All events", null, { node: node.nodeID }), eventList(page.story.items)),
    ];
  },
};

/** Arrow keys move among the cells of a map. */
export function moveInMap(from, key) {
  const cells = [...from.closest(".heat").querySelectorAll(".cell")];
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  const onward = step > 0 ? cells.slice(cells.indexOf(from) + 1) : cells.slice(0, cells.indexOf(from)).reverse();
  const vertical = key === "ArrowUp" || key === "ArrowDown";
  onward.find((cell) => !vertical || cell.offsetLeft === from.offsetLeft)?.focus();
}
