// The table of arcs, and what its terms mean.

const requiredTag = (arc) => arc.basis === "required" && !content.isGiven && html("span", { class: "tag" }, ["required"]);

/** Return the columns that these arcs have values for. Most have a `meaning`, and one of words has its `kinds`. */
function arcColumns() {
  const end = (title, key) => ({ title, value: (arc) => arc[key].name, cell: (arc) => [nodeLink(arc[key])], isLead: true });
  const arrow = (arc) => (arc.directed ? "→" : arc.basis === "shape" ? "⇢" : "—");
  const number = (title, key, format, meaning) =>
    arcs.some((arc) => (arc[key] ?? null) !== null) && { title, value: (arc) => arc[key], format, meaning };
  const words = (title, key, kinds, meaning) => ({
    title,
    value: (arc) => kinds[arc[key]].text,
    meaning,
    kinds: Object.entries(kinds).filter(([kind]) => arcs.some((arc) => arc[key] === kind)).map(([, own]) => own),
  });
  return [
    end("From", "from"),
    { title: "Arc", value: arrow, cell: (arc) => [arrow(arc), requiredTag(arc)], isLead: true },
    end("To", "to"),
    number(`${content.scoreName} lost`, "score_lost", tenths,
      "The fall in the score without the arc, in nats, on the rows in which both of its ends were observed."),
    arcs.some((arc) => arc.rows < content.nRows) && number("Rows", "rows", whole),
    arcs.some((arc) => arc.sign) && {
      title: "Sign",
      value: (arc) => ({ "+": "+", "-": "−" })[arc.sign] ?? arc.sign,
      meaning: "Whether the child rises or falls with the parent. Of two states, the later counts as higher. More states without an order give no sign.",
    },
    number("Prior", "prior", (value) => String(Number(value.toPrecision(3))),
      "The probability that the prior gave this arc. The score lost leaves it out, so it is what the data alone say."),
    number("Strength", "strength", hundredths,
      "The share of the bootstrap's replicates that join the pair, either way round. An arc near or under 0.5 is doubtful."),
    number("Direction", "direction", hundredths,
      "The share of those replicates in which it points this way. One that leaves it open counts half, so 0.5 says nothing, and 0.75 or more is firm."),
    words("Rests on", "basis", BASES, "What gives the arc its direction, if all common causes were measured."),
    arcs.some((arc) => arc.hidden_causes) && words("With hidden causes", "hidden_causes", WITH_HIDDEN_CAUSES,
      "What the arc is if some causes were not measured, as in pag.csv. That assumes no feedback, no selection of the rows, and no effects that cancel."),
    number("Shape lead", "shape_lead", tenths,
      `By how many nats the shapes of the distributions favour this direction over the reverse. It is only a hint. Above ${content.shapeLead}, an undirected arc is shown as ⇢.`),
    arcs.some((arc) => arc.in_words) && {
      title: "Effect",
      value: (arc) => arc.in_words,
      isProse: true,
      meaning: "The change in the child with its other parents held. The interval takes the graph as given.",
    },
  ].filter(Boolean);
}

/** Fill the section on the arcs. */
function listArcs() {
  const columns = arcColumns();
  const kind = ({ text, meaning }) => html("li", {}, [html("em", {}, [text]), `: ${meaning[0].toLowerCase()}${meaning.slice(1)}`]);
  const term = ({ title, meaning, kinds }) =>
    html("div", {}, [html("dt", {}, [title]), html("dd", {}, [meaning, !!kinds && html("ul", {}, kinds.map(kind))])]);
  refill(byId("terms"), columns.filter(({ meaning }) => meaning).map(term));
  const loss = columns.findIndex(({ format }) => format);
  sortableTable(byId("arcs"), columns, arcs, loss < 0 ? null : loss);
  byId("arcs").parentNode.hidden = !arcs.length;
  byId("no-pag").hidden = !content.lacksPag;
}

/** Fill the section on what the data say against a graph that was given. */
function listObjections(objections) {
  const end = (title, place) => {
    const cell = ({ arc }) => [nodeNamed.has(arc[place]) ? nodeLink(nodeNamed.get(arc[place])) : arc[place]];
    return { title, value: ({ arc }) => arc[place], cell, isLead: true };
  };
  sortableTable(byId("tests"), [
    end("From", 0),
    { title: "Arc", value: () => "→", isLead: true },
    end("To", 1),
    { title: "Verdict", value: (test) => test.verdict },
    { title: "Evidence", value: (test) => test.evidence, format: tenths },
  ], objections);
  byId("objections").hidden = false;
}
