// The view and the selected function live in the page's address, so that Back works and a link leads to them.

import { functionById, functions } from "./session.js";
import { useEffect, useState } from "./ui.js";

/**
 * What every view is given.
 * @typedef {object} Context
 * @property {string} view
 * @property {Fn | undefined} selected
 * @property {(fn: Fn, inPassing?: boolean) => void} select in passing, it leaves no step for Back
 * @property {(view: string, fn?: Fn) => void} show
 * @property {string} query
 * @property {Unit | undefined} per
 * @property {(per: Unit | undefined) => void} setPer
 */

function read() {
    const [view, id] = location.hash.slice(1).split("/");
    return { view, selected: functionById.get(Number(id)) ?? /** @type {Fn | undefined} */ (functions[0]) };
}

export function useAddress() {
    const [address, setAddress] = useState(read);
    useEffect(() => {
        const follow = () => setAddress(read());
        addEventListener("hashchange", follow);
        return () => removeEventListener("hashchange", follow);
    }, []);
    /** @type {(view: string, selected: Fn | undefined, inPassing?: boolean) => void} */
    const go = (view, selected, inPassing) => {
        setAddress({ view, selected });
        const hash = `#${view}${selected ? `/${selected.id}` : ""}`;
        if (inPassing) location.replace(hash);
        else location.hash = hash;
    };
    return { ...address, go };
}
