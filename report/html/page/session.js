// The session that the page holds.

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const session = data.session;

/**
 * @template T
 * @param {Table<T>} table
 * @returns {T[]}
 */
export function records({ columns, rows }) {
    return rows.map(row => {
        const record = /** @type {T} */ ({});
        columns.forEach((column, index) => (record[column] = row[index]));
        return record;
    });
}

/**
 * Puts off work until a view needs it.
 * @template T
 * @param {() => T} make
 * @returns {() => T}
 */
export function once(make) {
    /** @type {T | undefined} */
    let made;
    return () => (made ??= make());
}

export const events = records(data.events);
export const functions = records(data.functions);

/** @returns {Fn[]} */
function bystanders() {
    return records(data.bystanders).map(({ id, name, module, isCounted }) => ({
        id, name, module, file: null, line: 0, calls: 0, whyUncounted: isCounted ? null : "it was not watched throughout",
        alsoInlined: false, isFiltered: session.isFiltered, samples: 0, self: 0, totalSamples: 0, total: 0,
        overhead: null, firstHit: null, events: events.map(() => [0, 0]), ratios: data.ratios.map(() => [null, ""]),
    }));
}

export const functionById = new Map([...functions, ...bystanders()].map(fn => [fn.id, fn]));

/**
 * NaN unless the function was counted throughout.
 * @param {Fn} fn
 */
export function exactCalls(fn) {
    return session.isCounted && fn.whyUncounted === null ? fn.calls : NaN;
}
