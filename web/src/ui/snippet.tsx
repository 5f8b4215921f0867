import { Check, Copy } from 'lucide-preact';
import { useRef, useState } from 'preact/hooks';
import { Button } from './button';

export function Snippet({ caption, text }: { caption: string; text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();

  async function copy(): Promise<void> {
    if (isSecureContext) {
      await navigator.clipboard.writeText(text);
    } else if (ref.current) {
      // Plain HTTP to another machine has no clipboard API.
      getSelection()?.selectAllChildren(ref.current);
      document.execCommand('copy');
    }
    setCopied(text);
  }

  return (
    <figure class="snippet">
      <figcaption>
        <span class="grow">{caption}</span>
        <Button icon={copied === text ? Check : Copy} look="quiet" small onClick={copy}>
          {copied === text ? 'Copied' : 'Copy'}
        </Button>
      </figcaption>
      <pre ref={ref}>{text}</pre>
    </figure>
  );
}
