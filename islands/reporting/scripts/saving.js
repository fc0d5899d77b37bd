// Saving a drawing as a file that stands by itself, with a title and a legend.
// A drawing has an SVG `element`, its `bounds`, a `title`, the `keys` of its legend, and a `name` for the file.

const MAX_PIXELS = 16e6; // the largest canvas that a phone allows
const SHEET = { margin: 14, line: 20, minWidth: 420, maxWidth: 1400 };
const TITLE_FONT = { "font-size": 15, "font-weight": "bold" };

/** Have the browser save a blob as a file. */
function download(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function textWidth(text, font) {
  const pen = html("canvas", {}).getContext("2d");
  pen.font = `${font} sans-serif`;
  return pen.measureText(text).width;
}

/** Return a drawing as the text of an SVG file, with that file's size. */
function sheetOf({ element, bounds, title, keys }) {
  const { margin, line } = SHEET;
  const keyWidths = keys.map(({ text }) => SAMPLE.width + 5 + textWidth(text, "12px"));
  // The words around a very wide drawing are enlarged, so that they can be read when all of it is in view.
  const zoom = Math.max(bounds.width / SHEET.maxWidth, 1);
  const width = Math.max(bounds.width / zoom, SHEET.minWidth, ...[textWidth(title, "bold 15px"), ...keyWidths].map((own) => own + 2 * margin));
  const top = margin + line;
  let [x, y] = [margin, top + bounds.height / zoom + 4];
  const legend = keys.map(({ sample, text }, place) => {
    if (x > margin && x + keyWidths[place] > width - margin) [x, y] = [margin, y + line];
    const transform = `translate(${x} ${y})`;
    x += keyWidths[place] + margin;
    return svg("g", { transform }, [...sample(), svg("text", { x: SAMPLE.width + 5, y: 10, fill: GREY }, [text])]);
  });
  const height = y + line + 4;
  const placed = `translate(${(width - bounds.width / zoom) / 2} ${top}) scale(${1 / zoom}) translate(${-bounds.x} ${-bounds.y})`;
  const size = { width: Math.ceil(width * zoom), height: Math.ceil(height * zoom) };
  const file = svg("svg", { ...size, viewBox: `0 0 ${width} ${height}`, "font-family": "sans-serif", "font-size": 12 }, [
    svg("rect", { width, height, fill: "white" }),
    svg("text", { x: margin, y: margin + 10, fill: INK, ...TITLE_FONT }, [title]),
    svg("g", { transform: placed }, [element]),
    ...legend,
  ]);
  for (const link of file.querySelectorAll("a")) link.removeAttribute("href");
  const text = new XMLSerializer().serializeToString(file).toWellFormed();
  return { ...size, text: text.replace(/[\0-\x1f\ufffe\uffff]/g, " ") }; // XML has no such characters
}

async function asPng({ text, width, height }) {
  const scale = Math.min(2, Math.sqrt(MAX_PIXELS / (width * height)), 16_000 / Math.max(width, height));
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = html("canvas", { width: Math.ceil(scale * width), height: Math.ceil(scale * height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

/** Return the buttons that save whatever `draw` returns when they are pressed. */
function saveButtons(draw) {
  const encoders = { SVG: ({ text }) => new Blob([text], { type: "image/svg+xml" }), PNG: asPng };
  const buttons = Object.entries(encoders).map(([format, encode]) => {
    const onclick = async () => {
      const drawing = draw();
      download(`${drawing.name}.${format.toLowerCase()}`, await encode(sheetOf(drawing)));
    };
    return html("button", { onclick }, [format]);
  });
  return ["Save", ...buttons];
}
