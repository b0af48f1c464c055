import type { Socket } from 'node:net';

export const sendMessage = <Message extends object>(socket: Socket, message: Message): void =>
  void socket.write(`${JSON.stringify(message)}\n`);

/** The lines of JSON that arrive on a socket. Every listener gets each. A line that is no object closes the connection. */
export class Messages {
  readonly #listeners: ((message: never) => unknown)[] = [];

  constructor(socket: Socket) {
    let unfinished = '';
    // Not readline, which in newer versions of Node.js also ends a line at U+2028.
    socket.setEncoding('utf8').on('data', (text: string) => {
      const lines = text.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      for (const line of lines) {
        const message = parseObject(line);
        if (!message) return void socket.destroy();
        for (const listener of this.#listeners) listener(message as never);
      }
    });
  }

  on<Message extends object>(listener: (message: Message) => unknown): void {
    this.#listeners.push(listener);
  }
}

function parseObject(line: string): object | undefined {
  try {
    return line.startsWith('{') ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
