import { Check, Copy } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { Button } from './button';

export function Snippet({ caption, text }: { caption: string; text: string }) {
  const [copied, setCopied] = useState<string>();

  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text);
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
      <pre>{text}</pre>
    </figure>
  );
}
