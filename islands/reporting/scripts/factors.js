// Hidden factors. They act on nearly every variable, so they are listed and not drawn.

const LOADERS_NAMED = 6;
const { names: factorNames = [], loadings = [] } = content.factors ?? {};
// Each row of `loadings` is a variable's name, followed by its loading on each factor.
const loadingsOf = new Map(loadings.map(([name, ...own]) => [name, own]));

/** Return a variable's loadings, for its panel. */
function describeLoadings({ name }) {
  if (!loadingsOf.has(name)) return [];
  const items = loadingsOf.get(name).map((loading, place) => apart("li", [factorNames[place]], hundredths(loading)));
  return [apart("h3", [`Hidden factors (${items.length})`], "loading"), html("ul", { "aria-label": "Hidden factors" }, items)];
}

/** Fill the section on the factors: the variables that each moves most, and all the loadings. */
function listFactors() {
  const link = ([name]) => nodeLink(nodeNamed.get(name));
  const summary = (factor, place) => {
    const most = [...loadings].sort((a, b) => Math.abs(b[place + 1]) - Math.abs(a[place + 1])).slice(0, LOADERS_NAMED);
    const named = most.flatMap((row, rank) => [rank > 0 && ", ", link(row), `\u00a0(${hundredths(row[place + 1])})`]);
    return html("li", {}, [html("b", {}, [factor]), " acts most on ", ...named]);
  };
  const column = (title, place) => ({ title, value: (row) => row[place + 1], format: hundredths });
  refill(byId("loaders"), factorNames.map(summary));
  const variable = { title: "Variable", value: ([name]) => name, cell: (row) => [link(row)], isLead: true };
  sortableTable(byId("loadings"), [variable, ...factorNames.map(column)], loadings);
  byId("factors").hidden = false;
}
