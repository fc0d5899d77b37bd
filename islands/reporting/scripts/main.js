// The page as a whole: which variable is chosen, and the controls that choose it.

const MATCHES_SHOWN = 12;
const picture = new Picture(byId("graph"));
let chosen; // a node, or null for the whole network
let wasTyped = false;

/** Draw the chosen variable's Markov blanket, or else the whole network, with its legend. */
function drawChosen() {
  const scene = chosen ? blanketScene(chosen, byId("graph").getBoundingClientRect().width) : wholeScene;
  picture.show(scene);
  const kinds = new Set([...scene.paths.keys()].map(kindOf));
  const meanings = { directed: "directed", undirected: "direction unknown", required: "required, not found" };
  const key = (kind) => html("span", { class: "key" }, [swatch(ARC_STYLES[kind]), meanings[kind]]);
  refill(byId("legend"), Object.keys(meanings).filter((kind) => kinds.has(kind)).flatMap((kind) => [key(kind), " "]));
  const sketched = picture.sketch ? "Zoom in to see the names." : "";
  byId("shown").textContent = chosen ? "These are its own arcs, and those into its children." : sketched;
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

/** Show a node and record it in the browser's history, where one typed search is one entry. */
function choose(node, isTyped = false) {
  if (node === chosen) return;
  if (location.href !== "about:srcdoc") { // a notebook's frame has no address of its own
    history[isTyped && wasTyped ? "replaceState" : "pushState"](null, "", addressOf(node));
  }
  wasTyped = isTyped;
  show(node);
}

function clearSearch() {
  byId("search").value = "";
  refill(byId("matches"), []);
  wasTyped = false;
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

/** List the matches of the search box, and choose the first if it is sure or Enter was pressed. */
function search(takesTheFirst) {
  const text = byId("search").value.trim().normalize();
  const { found, isSure } = text ? matchesOf(text) : { found: [] };
  const rest = found.length > MATCHES_SHOWN && `and ${whole(found.length - MATCHES_SHOWN)} more`;
  const listed = [html("span", {}, ["Matches:"]), ...found.slice(0, MATCHES_SHOWN).map(nodeLink), rest];
  refill(byId("matches"), found.length > 1 ? listed : [!!text && !found.length && `No variable's name has “${text}”.`]);
  choose(((isSure || takesTheFirst) && found[0]) || null, true);
}

/** Fill the table of arcs, with only the columns that this run has values for. */
function listArcs() {
  const end = (title, key) => ({ title, value: (arc) => arc[key].name, cell: (arc) => [nodeLink(arc[key])] });
  const columns = [
    end("From", "from"),
    { title: "Arc", value: kindOf, cell: (arc) => [arc.directed ? "→" : "—", requiredTag(arc)] },
    end("To", "to"),
  ];
  if (content.scoreName) { // a model file has no scores
    columns.push({ title: `${content.scoreName} lost`, value: (arc) => arc.score_lost, format: tenths });
    byId("score-lost").hidden = false;
  }
  if (arcs.some((arc) => arc.rows < content.nRows)) {
    columns.push({ title: "Rows", value: (arc) => arc.rows, format: whole, minor: true });
  }
  if (arcs.some((arc) => "strength" in arc)) {
    columns.push(
      { title: "Strength", value: (arc) => arc.strength, format: hundredths },
      { title: "Direction", value: (arc) => arc.direction, format: hundredths, minor: true },
    );
  }
  if (arcs.some((arc) => (arc.shape_lead ?? null) !== null)) {
    columns.push({ title: "Shape lead", value: (arc) => arc.shape_lead, format: tenths, minor: true });
    byId("shape-lead").hidden = false;
  }
  if (arcs.some((arc) => arc.sign || arc.meaning)) {
    const effect = (arc) => [{ "+": `+${figure(arc.size)}`, "-": figure(arc.size) }[arc.sign] ?? arc.sign];
    columns.push(
      { title: "Effect", value: (arc) => arc.size, format: figure, cell: effect, minor: true },
      { title: "Meaning", value: (arc) => arc.meaning, minor: true },
    );
  }
  sortableTable(byId("arcs"), columns, arcs, content.scoreName ? 3 : null);
}

/** Fill the section on how each column of the data was read. */
function listColumns() {
  const name = ([text]) => [nodeNamed.has(text) ? nodeLink(nodeNamed.get(text)) : text];
  const columns = [
    { title: "Column", value: (row) => row[0], cell: name },
    { title: "Reading", value: (row) => row[1] },
  ];
  refill(byId("notes"), content.notes.map((note) => html("li", {}, [note])));
  sortableTable(byId("columns"), columns, content.columns);
}

document.body.onclick = (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  clearSearch();
  choose(nodeAt(link.getAttribute("href")));
  // Move the focus to the panel, since the link has now been replaced or is far down the page.
  byId("panel").firstChild.focus({ preventScroll: true });
  if (byId("network").getBoundingClientRect().top < 0) byId("network").scrollIntoView();
};
onpopstate = () => {
  clearSearch();
  show(nodeAt(location.hash));
};
byId("search").oninput = () => search(false);
byId("search").onkeydown = ({ key }) => void (key === "Enter" && search(true));
byId("show-all").onclick = () => {
  clearSearch();
  choose(null);
  picture.fit();
};
byId("zoom-in").onclick = () => picture.zoom(1.6);
byId("zoom-out").onclick = () => picture.zoom(1 / 1.6);
byId("fit").onclick = () => picture.fit();
const fileName = (suffix) => `${chosen?.label ?? "network"}.${suffix}`;
byId("save-svg").onclick = () => download(fileName("svg"), new Blob([picture.asSvg()], { type: "image/svg+xml" }));
byId("save-png").onclick = async () => download(fileName("png"), await picture.asPng());
byId("save-csv").onclick = () => download("network-arcs.csv", new Blob([content.csv], { type: "text/csv" }));
addEventListener("beforeprint", () => picture.fit());
onNewWidth(drawChosen);

byId("title").textContent = content.title;
byId("outcome").textContent = content.outcome;
listArcs();
listColumns();
if (content.search) showSearch(content.search);
show(nodeAt(location.hash));
