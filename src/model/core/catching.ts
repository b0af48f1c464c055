/** Makes a `.catch` handler that gives an error of this class as the result, and throws any other. */
export const catching =
  <Caught extends Error>(type: abstract new (...args: never[]) => Caught) =>
  (error: unknown): Caught => {
    if (error instanceof type) return error;
    throw error;
  };

/** The same, with undefined as the result. */
export const passingOver =
  (type: abstract new (...args: never[]) => Error) =>
  (error: unknown): undefined =>
    void catching(type)(error);
