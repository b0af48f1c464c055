/** Rules by name, in the order in which they are asked. A rule returns undefined if it does not apply. */
export type Rules<Facts, Decision> = Record<string, (facts: Facts) => Decision | undefined>;

/** Makes a function that returns the decision of the first rule that applies, with that rule's name. */
export function firstRule<Facts, Decision extends object>(
  rules: Rules<Facts, Decision>,
): (facts: Facts) => Decision & { rule: string } {
  const ordered = Object.entries(rules);
  return (facts) => {
    for (const [rule, decide] of ordered) {
      const decision = decide(facts);
      if (decision) return Object.assign(decision, { rule });
    }
    throw new Error('no rule applies; the last rule of a list must always decide');
  };
}
