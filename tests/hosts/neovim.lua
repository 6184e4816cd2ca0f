-- Edits a patch without saving it, takes strew's fix, and prints what Neovim showed on the way as JSON.
local function wait_for(what, condition)
  assert(vim.wait(60000, condition, 20), "timed out waiting for " .. what)
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

vim.cmd.filetype("on")
vim.cmd.edit("prod/spread.yaml")
wait_for("the server", function()
  return #vim.lsp.get_clients({ bufnr = 0, name = "strew" }) == 1
end)

vim.cmd([[%substitute/app: web$/app: wbe/]])
wait_for("the error", function()
  return #errors() == 1
end)
local found = errors()[1]
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
local hovers = vim.lsp.buf_request_sync(0, "textDocument/hover", vim.lsp.util.make_position_params(0, "utf-8"), 60000)

vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.isPreferred == true
  end,
})
wait_for("the fix", function()
  return #errors() == 0
end)

io.stdout:write(vim.json.encode({
  code = found.code,
  line = found.lnum + 1,
  hover = hovers[1].result.contents.value,
  fixed = vim.api.nvim_buf_get_lines(0, found.lnum, found.lnum + 1, true)[1],
}))
