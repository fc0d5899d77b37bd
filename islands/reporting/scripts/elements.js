// Helpers that make elements and format numbers. The user's text only ever enters the page as text nodes and attributes.

const byId = (id) => document.getElementById(id);

/** Set an element's attributes and event handlers, and append the children that are not false. */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value !== undefined) made.setAttribute(name, value);
  }
  for (const child of children) if (child !== false) made.append(child);
  return made;
}
const html = (tag, attributes, children = []) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Return an element with one part at its left edge and the others at its right. */
const apart = (tag, left, ...rights) => html(tag, {}, [html("span", {}, left), ...rights.map((right) => html("span", { class: "right" }, [right]))]);

/** Replace an element's children. */
function refill(parent, children) {
  parent.replaceChildren();
  return fill(parent, {}, children);
}

const LONG_NAME = 30; // letters, beyond which a name may not fit a phone, and has to break

/** Return prose as children that do not break at the hyphen of a name such as `IL-6` or `rain[t-1]`. */
const unbroken = (text) =>
  text.split(/( )/).filter(Boolean).map((word) => (word.includes("-") && word.length <= LONG_NAME ? html("span", { class: "short" }, [word]) : word));

/** Return a function that formats a number, and shows a missing one as empty text. */
function formatter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (number) => (number === null || number === undefined ? "" : format(number));
}
const decimals = (places) => formatter({ minimumFractionDigits: places, maximumFractionDigits: places });
const [whole, tenths, hundredths, thousandths] = [0, 1, 2, 3].map(decimals);
const fourDigits = formatter({ maximumSignificantDigits: 4 });
const isExtreme = (number) => !!number && Math.abs(Math.log10(Math.abs(number)) - 2) > 6;
/** Format a number to four significant digits, with an exponent if it is very large or small. */
const figure = (number) => (isExtreme(number) ? number.toExponential(3) : fourDigits(number));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Return the minimum and maximum. `Math.min(...)` would overflow the stack on a long list. */
const extent = (numbers) =>
  numbers.reduce(([min, max], n) => [Math.min(min, n), Math.max(max, n)], [Infinity, -Infinity]);

const listed = (items) => new Intl.ListFormat("en-GB").format(items);

const INK = "#1f2933";
const GREY = "#5b6773";

// A key of a legend has a `text`, and a function `sample` that draws SVG elements within SAMPLE.
const SAMPLE = { width: 26, height: 12, overflow: "visible" };
const lineSample = (style) => () => [svg("path", { d: "M0,6H25", ...style })];
const swatch = (sample) => svg("svg", { ...SAMPLE, "aria-hidden": true }, sample());
const legendOf = (keys) => keys.flatMap(({ sample, text }) => [html("span", { class: "key" }, [swatch(sample), text]), " "]);

/**
 * Call `action` when the window's width changes. Changes of height alone are ignored, since a
 * phone's address bar causes them as the page scrolls.
 */
function onNewWidth(action) {
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) action();
    width = innerWidth;
  });
}
