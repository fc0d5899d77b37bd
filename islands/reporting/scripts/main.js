// The page as a whole: which variable is chosen, and the controls that choose it.

const MATCHES_SHOWN = 12;
const picture = new Picture(byId("graph"));
const trail = new Trail(leave, arrive);
let chosen; // a node, or null for the whole network
let typed = ""; // the search box's text before its last change
// If typing made the present choice and may yet replace it, the text that a later search must begin with to do so.
let draft = null;

/** Draw the chosen variable's Markov blanket, or else the whole network, with its legend. */
function drawChosen() {
  const scene = chosen ? blanketScene(chosen, byId("graph").getBoundingClientRect().width) : wholeScene;
  picture.show(scene, byId("colouring").value);
  refill(byId("legend"), legendOf(keysOfScene(scene, picture.colouring)));
  const sketched = picture.sketch ? "Zoom in to see the names and these marks." : "";
  byId("shown").textContent = chosen ? "These are its own arcs and, paler, those into its children." : sketched;
}

/** Show a node, or the whole network for null, without touching the browser's history. */
function show(node) {
  if (node === chosen) return;
  chosen = node;
  refill(byId("panel"), node ? describeBlanket(node) : describeNetwork());
  refill(byId("dependence"), node ? describeDependence(node) : []).hidden = !node;
  document.title = node ? `${node.name} · ${content.title}` : content.title;
  drawChosen();
}

/** Show a node and record it in the browser's history. */
function choose(node, isReplacing = false) {
  if (node === chosen) return;
  trail.add(addressOf(node), isReplacing);
  show(node);
}

/** Return the zoom, the scrolling and the focus. A link is known by its place, since it will be drawn anew. */
function leave() {
  const focused = document.activeElement;
  const holder = focused.closest("[id]");
  const place = holder ? [...holder.querySelectorAll("*")].indexOf(focused) : -1;
  const scrolls = [...document.querySelectorAll(".pane, .lists")].map((pane) => pane.scrollTop);
  return { view: picture.view, scrolls, holder, place, address: focused.getAttribute("href") };
}

/** Show what the page's address names, as it was `left` if it has been seen before. */
function arrive(left) {
  clearSearch();
  show(nodeAt(location.hash));
  const name = nameAt(location.hash);
  if (name !== null && !chosen) {
    const reading = readingOf.has(name) ? `: that column was ${readingOf.get(name)}` : "";
    refill(byId("matches"), [`This network has no variable “${name}”${reading}.`]);
  }
  if (!left) return;
  const { view, scrolls, holder, place, address } = left;
  if (view) picture.look(...view);
  document.querySelectorAll(".pane, .lists").forEach((pane, number) => (pane.scrollTop = scrolls[number]));
  if (!holder) return;
  const same = holder.querySelectorAll("*")[place] ?? holder;
  (!address || same.getAttribute("href") === address ? same : linkIn(holder, address))?.focus({ preventScroll: true });
}

function clearSearch() {
  byId("search").value = typed = "";
  refill(byId("matches"), []);
  draft = null;
}

/**
 * Find the nodes whose names contain `text`: exact matches first, then those that differ only in
 * case, then those that begin with it. `isSure` tells whether the first is clearly the one meant.
 */
function matchesOf(text) {
  const wanted = text.toLowerCase();
  const rank = ({ name }) => [name === text, name.toLowerCase() === wanted, name.toLowerCase().startsWith(wanted), true].indexOf(true);
  const found = nodes.filter(({ name }) => name.toLowerCase().includes(wanted));
  found.sort((a, b) => rank(a) - rank(b) || a.name.length - b.name.length);
  const isSure = found.length === 1 || (found.length > 1 && rank(found[0]) < Math.min(rank(found[1]), 2));
  return { found, isSure };
}

/**
 * List the matches of the search box, and choose the first if it is sure or Enter was pressed.
 * The names that are passed on the way to another, by typing on or by deleting, leave no entry in the history.
 */
function search(isEntered) {
  const text = byId("search").value.trim().normalize();
  const { found, isSure } = text ? matchesOf(text) : { found: [] };
  const rest = found.length > MATCHES_SHOWN && `and ${whole(found.length - MATCHES_SHOWN)} more`;
  const links = [html("span", {}, ["Matches:"]), ...found.slice(0, MATCHES_SHOWN).map(nodeLink), rest];
  refill(byId("matches"), found.length > 1 ? links : [!!text && !found.length && `No variable's name has “${text}”.`]);
  const node = ((isSure || isEntered) && found[0]) || null;
  if (node !== chosen) {
    choose(node, draft !== null && text.startsWith(draft));
    draft = node && !typed.startsWith(text) ? text : "";
  }
  if (isEntered && node) draft = null;
  typed = text;
}

/** Fill the section on how each column of the data was read. */
function listColumns() {
  const name = ([text]) => [nodeNamed.has(text) ? nodeLink(nodeNamed.get(text)) : text];
  const columns = [
    { title: "Column", value: (row) => row[0], cell: name, isLead: true },
    { title: "Reading", value: (row) => row[1], cell: (row) => describeReading(row[0]), isProse: true },
  ];
  refill(byId("notes"), content.notes.map((note) => html("li", {}, unbroken(note))));
  sortableTable(byId("columns"), columns, content.columns);
}

document.body.onclick = (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  choose(nodeAt(link.getAttribute("href")), draft !== null && !chosen);
  clearSearch();
  // Move the focus to the panel, since the link has now been replaced or is far down the page.
  const title = byId("panel").querySelector("h2");
  title.focus({ preventScroll: true });
  const { top, bottom } = title.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight / 2) byId("network").scrollIntoView();
};
byId("search").oninput = () => search(false);
byId("search").onkeydown = ({ key }) => void (key === "Enter" && search(true));
byId("search").onblur = () => void (chosen && (draft = null));
byId("show-all").onclick = () => {
  clearSearch();
  choose(null);
  picture.fit();
};
byId("zoom-in").onclick = () => picture.zoom(1.6);
byId("zoom-out").onclick = () => picture.zoom(1 / 1.6);
byId("fit").onclick = () => picture.fit();
byId("colouring").onchange = () => {
  const { view } = picture;
  drawChosen();
  if (view) picture.look(...view);
};
byId("save-csv").onclick = () => download("network-arcs.csv", new Blob([content.csv], { type: "text/csv" }));
addEventListener("beforeprint", () => picture.fit());
onNewWidth(drawChosen);

refill(byId("save-picture"), saveButtons(() => ({
  ...picture.whole(),
  title: chosen ? `${content.title}: the Markov blanket of ${chosen.label}` : `${content.title}: ${byId("panel").querySelector("h2").textContent}`,
  name: chosen?.label ?? "network",
})));
refill(byId("colouring"), Object.entries(COLOURINGS)
  .filter(([key]) => key === "basis" || arcs.some((arc) => arc[key]))
  .map(([value, { title }]) => html("option", { value }, [`Colour: ${title}`])));
byId("title").textContent = content.title;
refill(byId("outcome"), content.outcome.map((text) => html("p", {}, [text])));
listArcs();
listColumns();
if (content.objections?.length) listObjections(content.objections);
if (loadings.length) listFactors();
if (content.search) showSearch(content.search);
arrive();
