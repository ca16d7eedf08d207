// Where the page is. All of it is in the URL: #/VIEW[/ID]?at=TIME&...

/** These follow you from view to view. */
const CARRIED = ["at", "at_seq", "partition", "resource", "span"];

export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [view, id] = path.split(/\/(.*)/s);
  return { view: view || "overview", id: id && decoded(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare %
  }
}

function url(view, id, query) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)).toString();
  return `#/${view}${id ? `/${encodeURIComponent(id)}` : ""}${search && `?${search.replaceAll("%3A", ":")}`}`;
}

let carried = { hash: null, query: {} };

/** The address of another view, at the same time and in the same partition. */
export function to(view, id, query = {}) {
  if (carried.hash !== location.hash) {
    const kept = Object.entries(here().query).filter(([name]) => CARRIED.includes(name));
    carried = { hash: location.hash, query: Object.fromEntries(kept) };
  }
  return url(view, id, { ...carried.query, ...query });
}

/** The address of this view, with some settings changed. */
export function changed(changes) {
  const { view, id, query } = here();
  return url(view, id, { ...query, ...changes });
}

export const isPast = () => ["at", "at_seq"].some((name) => here().query[name]);
