const SERIES = ["deflate", "tickdelta"] as const;
const POINTS = 60;
const GRID_STEP = 5000;

type Rates = Record<(typeof SERIES)[number], number>;

/** Lines of bytes a second, on an axis that starts at zero. */
export class Chart {
  readonly #canvas: HTMLCanvasElement;
  readonly #history: Rates[] = [];

  constructor(canvas: HTMLCanvasElement) {
    this.#canvas = canvas;
  }

  add(rates: Rates): void {
    this.#history.push(rates);
    if (this.#history.length > POINTS) this.#history.shift();
    this.#draw();
  }

  #draw(): void {
    const { width, height } = this.#canvas;
    const context = this.#canvas.getContext("2d") as CanvasRenderingContext2D;
    const top = 1.2 * Math.max(GRID_STEP, ...this.#history.flatMap(Object.values));
    const y = (rate: number): number => height * (1 - rate / top);
    context.clearRect(0, 0, width, height);

    context.font = "20px system-ui, sans-serif";
    for (let rate = 0; rate < top; rate += GRID_STEP) {
      context.fillStyle = "#2a3550";
      context.fillRect(0, y(rate), width, 2);
      context.fillStyle = "#97a3b8";
      context.fillText(String(rate), 8, y(rate) - 6);
    }

    context.lineWidth = 4;
    for (const series of SERIES) {
      context.strokeStyle = getComputedStyle(this.#canvas).getPropertyValue(`--${series}`);
      context.beginPath();
      for (const [index, rates] of this.#history.entries()) {
        const age = this.#history.length - 1 - index;
        context.lineTo(width * (1 - age / (POINTS - 1)), y(rates[series]));
      }
      context.stroke();
    }
  }
}
