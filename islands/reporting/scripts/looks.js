// What an arc's colour, width, dashes and head say, and the legend that explains them.

// Okabe and Ito's colours, which the colour-blind can tell apart.
const [BLUE, RED, GREEN, PINK, ORANGE, SKY] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const [PURPLE, BROWN, PALE] = ["#8a4bc4", "#8c6d31", "#8f9aa6"];

// Each kind of arc has a `colour`, a short `text` and perhaps a `meaning` for the list of terms.
const SIGNS = {
  "+": { colour: BLUE, mark: "+", text: "raises" },
  "-": { colour: RED, mark: "−", text: "lowers" },
  curved: { colour: GREEN, mark: "∼", text: "curved" },
  mixed: { colour: BROWN, mark: "±", text: "either way" },
  spread: { colour: PINK, mark: "σ", text: "changes the spread" },
  "": { colour: GREY, mark: "", text: "no sign" },
};
const BASES = {
  time: { colour: GREEN, text: "time", meaning: "The arc comes from an earlier step." },
  required: { colour: PURPLE, text: "being required", meaning: "The arc was given, not found." },
  constraint: { colour: PINK, text: "a constraint", meaning: "Tiers or a forbidden arc rule out the reverse." },
  intervention: { colour: BROWN, text: "an intervention", meaning: "An experiment set one end and not the other." },
  collider: { colour: BLUE, text: "a collider", meaning: "Its child has another parent that is not joined to this one, and the reverse would imply other independences." },
  implied: { colour: SKY, text: "other arcs", meaning: "Given the other directions, the reverse would make a new collider or a cycle. It is no safer than they are." },
  replicates: { colour: INK, text: "the replicates", meaning: "This graph alone leaves it open, but the bootstrap's replicates agree on it." },
  stated: { colour: INK, text: "the model file", meaning: "The file directs it, and does not say why." },
  shape: { colour: ORANGE, text: "shape alone", meaning: "Only the shapes of the distributions favour it, so it counts as unknown. On real pairs of a cause and its effect, such a lead was wrong about one time in eight." },
  "": { colour: PALE, text: "nothing", meaning: "The reverse implies the same independences, or the two are tied by definition." },
};
const WITH_HIDDEN_CAUSES = {
  causal: { colour: GREEN, text: "a cause", meaning: "The parent causes the child, perhaps through others." },
  possible: { colour: SKY, text: "a cause or confounded", meaning: "The child does not cause the parent, but a hidden cause of both could explain the arc." },
  confounded: { colour: RED, text: "confounded", meaning: "Neither causes the other. They share a hidden cause." },
  reversed: { colour: PINK, text: "reversed or confounded", meaning: "The parent does not cause the child, but the child may cause the parent." },
  open: { colour: PALE, text: "undecided", meaning: "Either may cause the other, or a hidden cause both." },
  absent: { colour: ORANGE, text: "perhaps spurious", meaning: "The two seem independent given some others, so the arc may only make up for a hidden cause nearby." },
};
const COLOURINGS = {
  sign: { title: "sign", prefix: "", kinds: SIGNS },
  basis: { title: "what directions rest on", prefix: "rests on ", kinds: BASES },
  hidden_causes: { title: "with hidden causes", prefix: "", kinds: WITH_HIDDEN_CAUSES },
};

const HEADS = {
  solid: (colour) => ({ d: "M0,1L10,5L0,9z", fill: colour }),
  hollow: (colour) => ({ d: "M1,1.5L9,5L1,8.5z", fill: "white", stroke: colour, "stroke-width": 1.2 }),
};

/** Return the stroke of an arc of some strength. Most strengths are over a half, so those differ most. */
const strengthStyle = (strength) => ({ "stroke-width": 0.6 + 2.6 * strength ** 3, "stroke-opacity": 0.45 + 0.55 * strength });

/** Return an arc's `colour`, the attributes of its `stroke`, and its `head` if it has one. */
function lookOf(arc, colouring) {
  const colour = arc.basis === "required" && !content.isGiven ? PURPLE : COLOURINGS[colouring].kinds[arc[colouring]].colour;
  const width = "strength" in arc ? strengthStyle(arc.strength) : { "stroke-width": 1.4 };
  const stroke = { stroke: colour, ...width, "stroke-dasharray": arc.directed ? undefined : "5 3" };
  return { colour, stroke, head: arc.directed ? "solid" : arc.basis === "shape" ? "hollow" : null };
}

const BADGE_HEIGHT = 13;
const badgeWidth = (text) => BADGE_HEIGHT + 5.5 * (text.length - 1);

/** Return a sign or some lags on a coloured ground, on which a minus is not taken for a dash of its line. */
function badge(text, x, y, colour) {
  const [width, height] = [badgeWidth(text), BADGE_HEIGHT];
  const font = { "font-family": "sans-serif", "font-size": 10, "font-weight": "bold", "text-anchor": "middle" };
  return svg("g", { class: "badge", "pointer-events": "none" }, [
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: height / 2, fill: colour, stroke: "white", "stroke-width": 0.8 }),
    svg("text", { x, y: y + 3.5, fill: "white", ...font }, [text]),
  ]);
}

/** Return the keys for the looks that occur among some arcs. */
function keysOf(shown, colouring) {
  const key = (text, { stroke = GREY, head, mark, ...style }) => ({
    text,
    sample: () => [
      svg("path", { d: `M0,6H${head ? 17 : 25}`, stroke, "stroke-width": 1.6, ...style }),
      !!head && svg("path", { transform: "translate(15 1)", ...HEADS[head](stroke) }),
      !!mark && badge(mark, 12, 6, stroke),
    ],
  });
  const occurring = (property, kinds) => Object.entries(kinds).filter(([kind]) => shown.some((arc) => arc[property] === kind));
  const { prefix, kinds } = COLOURINGS[colouring];
  const dashes = { "stroke-dasharray": "5 3" };
  const isRequired = (arc) => arc.basis === "required" && colouring !== "basis" && !content.isGiven;
  return [
    shown.some((arc) => arc.directed) && key("directed", { head: "solid" }),
    shown.some((arc) => arc.basis === "shape") && key("direction from shape alone", { head: "hollow", ...dashes }),
    shown.some((arc) => !arc.basis) && key("direction unknown", dashes),
    shown.some(isRequired) && key("required, not found", { stroke: PURPLE }),
    ...occurring(colouring, kinds).map(([, own]) => key(prefix + own.text, { stroke: own.colour, mark: own.mark })),
    ...(colouring === "sign" ? [] : occurring("sign", SIGNS)).map(([, { mark, text }]) => !!mark && key(text, { mark })),
    ...(shown.some((arc) => "strength" in arc) ? [1, 0.75, 0.5] : []).map((own) => key(`strength ${own}`, strengthStyle(own))),
  ].filter(Boolean);
}
