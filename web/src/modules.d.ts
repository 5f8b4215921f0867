declare module '*.css';

// The part of noVNC's API that the console uses. The package has no types.
declare module '@novnc/novnc' {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, url: string);
    background: string;
    scaleViewport: boolean;
    viewOnly: boolean;
    focus(): void;
    disconnect(): void;
  }
}
