// The browser's history. Each entry is a choice of variable, and Back and Forward return to it as it was left.

class Trail {
  /** `leave` returns how the page stands, and `arrive` is given that again, or undefined for an entry that is new. */
  constructor(leave, arrive) {
    this.leave = leave;
    this.left = new Map();
    this.hasAddress = location.href !== "about:srcdoc"; // a notebook's frame has none of its own
    this.mark("replaceState");
    onpopstate = ({ state }) => {
      this.left.set(this.entry, leave());
      if (state) this.entry = state;
      else this.mark("replaceState"); // the user has edited the address
      arrive(this.left.get(this.entry));
    };
  }

  mark(method, address) {
    this.entry = Math.random() + 1; // entries outlive a reload, so a count from 1 would repeat
    if (this.hasAddress) history[method](this.entry, "", address);
  }

  /** Record a new choice, before the page changes. It may replace the present entry. */
  add(address, isReplacing) {
    this.left.set(this.entry, this.leave());
    this.mark(isReplacing ? "replaceState" : "pushState", address);
  }
}
