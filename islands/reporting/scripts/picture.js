// The frame that shows a scene, and that the user can zoom and move.

const MARGIN = 14;
const MAX_SCALE = 1.25;
const ARROW_KEYS = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }; // pixels

class Picture {
  constructor(frame) {
    this.frame = frame;
    frame.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 100), this.pointAt(event));
    };
    frame.onpointerdown = (event) => {
      this.grip = this.pointAt(event);
      this.wasDragged = false;
      this.start = event;
    };
    frame.onpointermove = (event) => this.drag(event);
    frame.onkeydown = (event) => this.nudge(event);
    frame.addEventListener("focusin", ({ target }) => this.isRedrawing || this.follow(target));
    frame.ondragstart = () => false; // boxes are links, which a browser would pull out of the page
    frame.onclick = (event) => {
      if (this.wasDragged && event.detail) event.preventDefault();
      else if (this.sketch?.isConnected) this.zoom(3, this.pointAt(event));
    };
  }

  show(scene, colouring) {
    Object.assign(this, { scene, colouring });
    this.sketch = !scene.chosen && scene.boxes.size > MAX_BOXES ? (this.keptSketch ??= drawSketch()) : null;
    this.redraw(this.sketch ?? drawInFull(scene, colouring));
    const { x, y, width, height } = this.frame.firstChild.getBBox();
    this.bounds = { x: x - MARGIN, y: y - MARGIN, width: width + 2 * MARGIN, height: height + 2 * MARGIN };
    this.fit();
    const pane = this.frame.parentNode;
    const down = scene.chosen ? (scene.boxes.get(scene.chosen).y - this.bounds.y) * this.scale : 0;
    pane.scrollTop = down - pane.clientHeight / 2;
  }

  /** Fit the scene to the frame. The whole network takes one screen, and a taller blanket scrolls. */
  fit() {
    const { x, y, width, height } = this.bounds;
    const room = this.frame.getBoundingClientRect().width || width;
    const tallest = this.scene.chosen ? Infinity : Math.max(0.75 * innerHeight, 320);
    this.fitScale = Math.min(room / width, tallest / height, MAX_SCALE);
    this.size = { width: room, height: Math.max(height * this.fitScale, 320) };
    this.frame.style.height = `${this.size.height}px`;
    this.look({ x: x + width / 2, y: y + height / 2 }, this.fitScale);
  }

  /** Set the view. A sketch is replaced by full detail once few enough nodes are in view. */
  look(centre, scale) {
    const [width, height] = [this.size.width / scale, this.size.height / scale];
    Object.assign(this, { centre, scale });
    this.frame.setAttribute("viewBox", `${centre.x - width / 2} ${centre.y - height / 2} ${width} ${height}`);
    this.frame.classList.toggle("zoomed", scale > this.fitScale);
    if (!this.sketch) return;
    const isInView = (node) =>
      Math.abs(node.x - centre.x) < (width + node.width) / 2 && Math.abs(node.y - centre.y) < (height + nodeHeight) / 2;
    const isFar = nodes.filter(isInView).length > MAX_BOXES;
    if (!isFar || !this.sketch.isConnected) this.redraw(isFar ? this.sketch : drawInFull(this.scene, this.colouring, isInView));
  }

  /** Convert a pointer event's position to the scene's coordinates. */
  pointAt({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.frame.getScreenCTM().inverse());
  }

  /** Zoom by a factor, keeping the point `about` where it is on the screen. */
  zoom(factor, about = this.centre) {
    const scale = Math.min(this.scale * factor, 3 * MAX_SCALE);
    if (scale <= this.fitScale) return this.fit();
    const moved = (axis) => about[axis] + ((this.centre[axis] - about[axis]) * this.scale) / scale;
    this.look({ x: moved("x"), y: moved("y") }, scale);
  }

  drag(event) {
    if (!event.buttons) this.grip = null;
    if (!this.grip || this.scale <= this.fitScale) return;
    this.wasDragged ||= Math.hypot(event.clientX - this.start.clientX, event.clientY - this.start.clientY) > 4;
    if (!this.wasDragged) return;
    this.frame.setPointerCapture(event.pointerId);
    const { x, y } = this.pointAt(event);
    this.look({ x: this.centre.x + this.grip.x - x, y: this.centre.y + this.grip.y - y }, this.scale);
  }

  /** Move a zoomed view by an arrow key. */
  nudge(event) {
    const step = ARROW_KEYS[event.key];
    if (!step || !this.view || event.altKey || event.metaKey) return; // with those, the keys mean Back and Forward
    event.preventDefault();
    this.look({ x: this.centre.x + step[0] / this.scale, y: this.centre.y + step[1] / this.scale }, this.scale);
  }

  /** Bring a box that the keyboard has reached into view. */
  follow(link) {
    if (!this.view || !link.matches(".node:focus-visible")) return;
    const { x, y, width, height } = link.getBBox();
    const seen = this.frame.viewBox.baseVal;
    const isSeen = x >= seen.x && y >= seen.y && x + width <= seen.x + seen.width && y + height <= seen.y + seen.height;
    if (!isSeen) this.look({ x: x + width / 2, y: y + height / 2 }, this.scale);
    document.activeElement.scrollIntoView({ block: "nearest" });
  }

  /** Replace what is drawn. The box that had the focus hands it to its successor, or else to the frame. */
  redraw(drawn) {
    const address = this.frame.contains(document.activeElement) && document.activeElement.getAttribute("href");
    refill(this.frame, [drawn]);
    this.isRedrawing = true;
    if (address) (linkIn(this.frame, address) ?? this.frame).focus({ preventScroll: true });
    this.isRedrawing = false;
  }

  /** The arguments of `look` that give the present zoom, or null if the scene is fitted. */
  get view() {
    return this.scale > this.fitScale ? [this.centre, this.scale] : null;
  }

  /** Return the whole scene, whatever the present zoom, for `saveButtons`. */
  whole() {
    const { scene, colouring, bounds } = this;
    return { element: drawInFull(scene, colouring), bounds, keys: keysOfScene(scene, colouring) };
  }
}
