// The API key. It is kept for as long as the tab is open, and never goes in an address.

// By path, since one host can serve several installs.
const STORED = `stumpwork-key ${location.pathname}`;

export const storedKey = () => sessionStorage.getItem(STORED);

export const storeKey = (key) => sessionStorage.setItem(STORED, key);
