// What a person does in the console, by the names that they see.

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const file = (page, name) => page.getByRole('treeitem', { name, exact: true });
export const dialog = (page) => page.getByRole('dialog');
export const sees = (scope, text) =>
  scope.getByText(text).filter({ visible: true }).first().waitFor();
export const openTab = (page, name) => page.getByRole('tab', { name, exact: true }).click();
export const follow = (page, name) => page.getByRole('link', { name, exact: true }).first().click();
export const choose = (page, name) => page.getByRole('menuitem', { name }).click();
export const terminal = (page) => page.locator('.terminal-screen').filter({ visible: true });

export async function type(page, command) {
  await sees(terminal(page), /#\s*$/);
  await terminal(page).locator('textarea').focus();
  await page.keyboard.type(`${command}\n`);
}

export async function fileAction(page, name, action) {
  await file(page, name).click({ button: 'right' });
  await choose(page, action);
}

// Fills in the open dialog by its labels, and presses the button.
export async function submit(page, verb, fields = {}) {
  for (const [label, value] of Object.entries(fields))
    await dialog(page).getByLabel(label, { exact: true }).fill(value);
  await button(dialog(page), verb).click();
}

// Drags files of the host onto an element, as from a file manager.
export async function drop(page, target, files) {
  const { x, y, width, height } = await target.boundingBox();
  const devtools = await page.context().newCDPSession(page);
  const drag = {
    x: x + width / 2,
    y: y + height / 2,
    data: { items: [], files, dragOperationsMask: 1 },
  };
  for (const type of ['dragEnter', 'dragOver', 'drop'])
    await devtools.send('Input.dispatchDragEvent', { type, ...drag });
}
