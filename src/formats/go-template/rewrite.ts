// Helm cannot be given new template functions, and its output does not say which line of a template produced it. So a
// template's text is rewritten before Helm sees it. No line break is added or removed, so Go's errors keep their lines.

const STRING = /"(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])*'/.source;
const ACTION = new RegExp(`\\{\\{(-\\s)?(\\s*/\\*[^]*?\\*/|(?:${STRING}|[^"\`'])*?)(\\s-)?\\}\\}`, 'g');
const TOKEN = new RegExp(`${STRING}|[()|]|[$.]?[\\w.]+|[^]`, 'g');

/** Marks output with the number of the template line that produced it. Both characters are for private use. */
const markOf = (line: number): string => `\uE000${line}\uE001`;
const MARK = /\uE000(\d+)\uE001/;

export interface Rewrite {
  /** Returns the pipeline that gets a function's arguments as a list and replaces it. Undefined leaves it to Helm. */
  pipelineOf(name: string, line: number): string | undefined;
  /** The expression that replaces `now`. */
  now: string;
  marksLines: boolean;
}

export function rewriteTemplate(text: string, { pipelineOf, now, marksLines }: Rewrite): string {
  let [result, end, line] = ['', 0, 1];
  // A mark goes after a line's indentation, so that `{{-` and `-}}` trim the same white space as before.
  const addText = (plain: string): void => {
    const lines = plain.split('\n');
    result += lines.map((each, index) => (marksLines ? each.replace(/(?=\S)/, markOf(line + index)) : each)).join('\n');
    line += lines.length - 1;
  };
  for (const { 0: whole, 1: trimsLeft = '', 2: body = '', 3: trimsRight = '', index } of text.matchAll(ACTION)) {
    addText(text.slice(end, index));
    if (marksLines) result += `{{${trimsLeft && '- '}"${markOf(line)}"}}`;
    const calls = (name: string): string | undefined => pipelineOf(name, line);
    result += body.trimStart().startsWith('/*')
      ? whole
      : `{{${trimsLeft}${rewriteAction(body, calls, now)}${trimsRight}}}`;
    line += whole.split('\n').length - 1;
    end = index + whole.length;
  }
  addText(text.slice(end));
  return result;
}

/** Turns `f a b` into `list a b | PIPELINE`. That also works after a pipe, which adds the last argument. */
function rewriteAction(body: string, pipelineOf: (name: string) => string | undefined, now: string): string {
  let result = '';
  // For each open parenthesis, the pipeline to append when the command in it ends.
  const pending = [''];
  for (const [token] of body.matchAll(TOKEN)) {
    const pipeline = /^[a-z]\w*$/i.test(token) ? pipelineOf(token) : undefined;
    if (pipeline) pending[pending.length - 1] = ` | ${pipeline} `;
    if (token === ')' || token === '|') result += pending.pop() ?? '';
    if (token === '(' || token === '|') pending.push('');
    result += pipeline ? 'list' : token === 'now' ? now : token;
  }
  return result + (pending.pop() ?? '');
}

/** Returns the quoted words in the actions that use `eq`, `ne` or `has`: what a value may be compared with. */
export function comparedWords(text: string): string[] {
  const comparisons = [...text.matchAll(ACTION)].filter(([action]) => /\b(eq|ne|has)\s/.test(action));
  return [...new Set(comparisons.flatMap(([action]) => action.match(/(?<=")[\w.-]+(?=")/g) ?? []))];
}

/** Removes the marks from a template's output. `lines` has the template line of each line of the output. */
export function withoutMarks(output: string): { text: string; lines: number[] } {
  let current = 1;
  const lines: number[] = [];
  const plain = output.split('\n').map((marked) => {
    let [text, first] = ['', 0];
    for (const [index, piece] of marked.split(MARK).entries()) {
      if (index % 2 === 1) current = Number(piece);
      else text += piece;
      if (first === 0 && /\S/.test(text)) first = current;
    }
    lines.push(first || current);
    return text;
  });
  return { text: plain.join('\n'), lines };
}
