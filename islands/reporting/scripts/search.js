// How the search went: each island's score against time, and what it added.

/** Show the verdict on convergence, the chart of each island's score, and the table of islands. */
function showSearch({ isSettled, verdict, islands }) {
  byId("verdict").textContent = verdict;
  byId("verdict").classList.toggle("settled", isSettled);
  byId("verdict").hidden = false;
  byId("about-islands").hidden = islands.length === 1;
  // A lone island has none to be compared with, and if its first graph was its best it has no line either.
  byId("progress").hidden = islands.length === 1 && !islands[0].added;
  let picked = null;

  const lines = islands.map(({ points, until }) =>
    points.flatMap(([seconds, behind], place) => [
      [seconds, behind],
      [points[place + 1]?.[0] ?? Math.max(until, seconds), behind],
    ]),
  );
  const [first, last] = extent(lines.flat().map(([seconds]) => Math.max(seconds, 1e-4)));
  const worst = Math.max(extent(lines.flat().map(([, behind]) => behind))[1], 10);
  const x = {
    title: "seconds of search",
    ticks: powersOfTen(first, last),
    share: (seconds) => Math.log(Math.max(seconds / first, 1)) / (Math.log(last / first) || 1),
  };
  const y = {
    title: "nats below the best score",
    ticks: [0, ...powersOfTen(1, worst)],
    share: (behind) => 1 - Math.asinh(2 * behind) / Math.asinh(2 * worst),
  };

  function draw() {
    const width = Math.min(byId("progress").clientWidth || 900, 900);
    const chart = plot(width, 300, x, y, ({ path }) => lines.map((line, place) => path(line, { class: "line", ...lineStyle(place) })));
    const drawn = [...chart.querySelectorAll(".line")];
    if (picked !== null) {
      drawn.forEach((line, place) => fill(line, place === picked ? { "stroke-width": 3.5 } : { opacity: 0.15 }, []));
      chart.append(drawn[picked]);
    }
    const keys = islands.map(({ number }, place) => ({ text: `island ${number}`, sample: lineSample(lineStyle(place)) }));
    refill(byId("progress-chart"), [chartFigure(chart, "The search", [], keys)]);
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", place === picked));
  }

  function pick(place) {
    picked = picked === place ? null : place;
    draw();
  }

  const buttons = islands.map(({ number }, place) =>
    html("button", { onclick: () => pick(place), style: "white-space: nowrap" }, [swatch(lineSample(lineStyle(place))), number]),
  );
  const useful = (island) => [island.migrants ? `${whole(island.useful_migrants)} of ${whole(island.migrants)}` : ""];
  const columns = [
    { title: "Island", value: (island) => island.number, cell: (island) => [buttons[islands.indexOf(island)]] },
    { title: "Algorithm", value: (island) => island.algorithm },
    { title: "Ended behind by", value: (island) => island.behind, format: tenths },
    { title: "Added", value: (island) => island.added, format: tenths },
  ];
  if (islands.some((island) => island.migrants)) {
    columns.push(
      { title: "From migrants", value: (island) => island.migrant_gain, format: tenths },
      { title: "Useful migrants", value: (island) => island.useful_migrants, format: whole, cell: useful },
    );
  }
  if (islands.length > 1) sortableTable(byId("islands"), columns, islands);
  onNewWidth(draw);
  draw();
}
