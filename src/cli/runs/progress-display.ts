import type { RunReport } from '../../model/run/index.js';
import { describeProgress, headlineOf, liveLines } from '../render/progress.js';
import { renderNextSteps, stepsForItem } from '../render/remedies.js';
import { hanging, linesOf } from '../render/text.js';
import { canRedraw, liveRoom, print, showLiveLines } from '../terminal.js';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 120;
/** Under one headline, a log gets a line no more often than this. */
const LOG_EVERY_MS = 5000;

/** Progress on standard error: lines that are redrawn on a terminal, and plain lines elsewhere. */
export class ProgressDisplay {
  readonly #startedAt = Date.now();
  readonly #timer = setInterval(() => this.#refresh(), FRAME_MS);
  #report: RunReport | undefined;
  #logged = { headline: '', text: '', at: 0 };
  #stuck = new Set<string>();
  readonly #waiting = new Set<string>();

  update(report: RunReport): void {
    this.#report = report;
    // A stuck orphan is printed at once, so that a person can fix the cause while unrelated deletions go on.
    const news = report.state === 'running' ? report.stuck.filter(({ item }) => !this.#stuck.has(item)) : [];
    print(
      process.stderr,
      news.slice(0, 5).flatMap(({ item, reason }) => hanging(`${item} is stuck: `, linesOf(reason)[0] ?? '', 'yellow')),
    );
    this.#stuck = new Set(report.stuck.map(({ item }) => item));
    this.#printWaits(report);
    this.#refresh();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Prints each long wait once, and what can be done about the first. */
  #printWaits({ installation, waiting = [], stopping, progress }: RunReport): void {
    const news = waiting.filter(({ item }) => !this.#waiting.has(item));
    const first = this.#waiting.size === 0 && !stopping ? news.slice(0, 1) : [];
    for (const { item } of news) this.#waiting.add(item);
    print(process.stderr, [
      ...news.slice(0, 5).flatMap(({ item, reason }) => hanging(`${item} is waiting: `, reason, 'yellow')),
      ...renderNextSteps(first.flatMap((entry) => stepsForItem(installation, entry, progress?.phase))),
    ]);
  }

  #refresh(): void {
    const now = Date.now();
    const text = this.#report ? describeProgress(this.#report) : '';
    if (canRedraw()) {
      const elapsed = now - this.#startedAt;
      const frame = SPINNER[Math.floor(elapsed / FRAME_MS) % SPINNER.length];
      showLiveLines(liveLines(`${frame} ${Math.floor(elapsed / 1000)}s`, this.#report, liveRoom()));
    } else if (this.#report && text && text !== this.#logged.text) {
      const headline = headlineOf(this.#report);
      if (headline === this.#logged.headline && now - this.#logged.at < LOG_EVERY_MS) return;
      print(process.stderr, [`${this.#report.installation}: ${text}`]);
      this.#logged = { headline, text, at: now };
    }
  }
}
