import { printable } from '../../support/index.js';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Renderers return lines of raw text. Escaping and colour happen in one place, as they are printed. */
export type Line = string | { text: string; style: Style };

export const styled = (style: Style, text: string): Line => ({ text, style });

export const textOf = (line: Line): string => (typeof line === 'string' ? line : line.text);

export function indent(lines: Line[]): Line[] {
  return lines.map((line) => (typeof line === 'string' ? line && `  ${line}` : styled(line.style, `  ${line.text}`)));
}

export const linesOf = (text: string): string[] => text.trimEnd().split(/\r?\n/);

/** Text of several lines after a lead-in. Later lines are indented, so that they cannot pass for Coppice's own. */
export function hanging(lead: string, text: string, style?: Style): Line[] {
  const [first, ...rest] = linesOf(text);
  return [style ? styled(style, `${lead}${first}`) : `${lead}${first}`, ...indent(indent(rest))];
}

/** Joins the blocks that are not empty, with a blank line between them. */
export const paragraphs = (...blocks: Line[][]): Line[] =>
  blocks.filter((block) => block.length > 0).flatMap((block, index) => (index === 0 ? block : ['', ...block]));

export const section = (heading: string, body: Line[]): Line[] =>
  body.length > 0 ? [styled('bold', heading), ...indent(body)] : [];

/** Pads each column but the last. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return cells.map((row) =>
    row
      .map((cell, column) => (column < row.length - 1 ? cell.padEnd(widths[column] ?? 0) : cell))
      .join('  ')
      .trimEnd(),
  );
}

// Not every character from here on takes two columns, and a line that is too short does no harm.
const widthOf = (text: string): number =>
  [...text].reduce((width, character) => width + (character >= '\u1100' ? 2 : 1), 0);

/** Breaks text into lines that fit, between words where it can. Later lines are indented further. */
export function wrap(text: string, columns: number, margin = ''): string[] {
  const further = `${margin}    `;
  const lines: string[] = [];
  let line = margin;
  const next = (): void => {
    lines.push(line.trimEnd());
    line = further;
  };
  for (const word of text.trim().split(/\s+/).map(printable)) {
    const fitsNext = widthOf(further + word) <= columns;
    for (const piece of fitsNext ? [word] : word) {
      if (line.trim() && widthOf(line + piece) > columns) next();
      line += piece;
    }
    line += ' ';
  }
  return [...lines, line.trimEnd()];
}
