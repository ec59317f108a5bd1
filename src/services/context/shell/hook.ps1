if (-not (Test-Path Variable:global:CtrlHook)) {
    $global:CtrlHook = [EventHandler[System.Management.Automation.LocationChangedEventArgs]] {
        $status = Get-Variable LASTEXITCODE -Scope Global -ValueOnly -ErrorAction Ignore
        try {
            & $global:CtrlProgram context --export powershell 2>$null | Out-String | Invoke-Expression
        } catch {
            Write-Debug "ctrl is gone: $_"
        }
        $global:LASTEXITCODE = $status
    }
    $ExecutionContext.SessionState.InvokeCommand.LocationChangedAction =
        [Delegate]::Combine($ExecutionContext.SessionState.InvokeCommand.LocationChangedAction, $global:CtrlHook)
}
